#include "plan/memory.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "plan/arena.hpp"

namespace vkfuse {
namespace {

constexpr size_t kMostPushConstants = 30;

bool is_windowed(const Draft& draft, const Capabilities& capabilities) {
  return draft.kernel.operands.size() > capabilities.max_bindings;
}

// By rates that even a phone's compute unit reaches, and with a margin of ten.
double load_of(const Step& step, const Capabilities& capabilities) {
  constexpr double kFlopsAnMs = 128e6;
  constexpr double kBytesAnMs = 2e6;
  constexpr double kCyclesAnMs = 1e6;
  const double predicted =
      capabilities.software ? 0 : predicted_cycles(step.variant.demand, capabilities) / kCyclesAnMs;
  const double ms =
      std::max(predicted, (step.flops / kFlopsAnMs + step.bytes / kBytesAnMs) / capabilities.compute_units);
  return std::isfinite(ms) ? 10 * ms / capabilities.machine().watchdog_ms : 0;
}

// As many results as kernels that run for so long send over the bus sooner than a copy after them would.
double bytes_across(double cycles) { return (16 << 10) + 8 * cycles; }

// Each shader costs a compilation, and on a GPU some microseconds wherever its code is not in a cache.
void push_differing_scalars(std::vector<Draft>& drafts, const Capabilities& capabilities) {
  std::unordered_map<std::string, std::vector<Kernel*>> alike;
  for (Draft& draft : drafts) {
    Kernel& kernel = draft.kernel;
    if (!kernel.scalars.empty() && !is_windowed(draft, capabilities))
      alike[kernel.head + kernel.body].push_back(&kernel);
  }
  for (const auto& [code, kernels] : alike) {
    size_t pushed = 2 * kernels[0]->addressed.size();
    for (size_t i = 0; i < kernels[0]->scalars.size() && pushed < kMostPushConstants; ++i) {
      const auto value_in = [&](const Kernel* kernel) {
        return std::bit_cast<uint32_t>(kernel->scalars.at(i).value);
      };
      if (std::ranges::count(kernels, value_in(kernels[0]), value_in) == std::ssize(kernels)) continue;
      for (Kernel* kernel : kernels) kernel->scalars[i].is_pushed = true;
      ++pushed;
    }
  }
}

// A name that no value has.
std::string scratch_of(const Draft& draft) { return '\0' + draft.task.results[0].name; }

class Placer {
 public:
  Placer(Drafts& drafts, const Capabilities& capabilities, Plan& plan)
      : drafts_(drafts.steps),
        bundles_(drafts.bundles),
        capabilities_(capabilities),
        plan_(plan),
        page_(capabilities.max_buffer_bytes / alignment() * alignment()) {
    for (const Draft& draft : drafts_) {
      for (const Operand& operand : draft.kernel.operands)
        page_ = std::max(page_, operand.is_unbound ? aligned(operand.bytes()) : 0);
    }
  }

  Misfits run() {
    for (const Draft& draft : drafts_) check_sizes(draft);
    if (!misfits_.empty()) return misfits_;
    place_arena();
    push_differing_scalars(drafts_, capabilities_);
    for (Draft& draft : drafts_) place(draft);
    for (const auto& [buffer, cycles] : writers_cycles_)
      plan_.buffers[buffer].is_written_across = real(plan_.buffers[buffer].bytes) <= bytes_across(cycles);
    return misfits_;
  }

 private:
  // A cache line at least, so that no fragment straddles more lines than it must.
  uint64_t alignment() const { return std::max<uint64_t>(capabilities_.offset_alignment, 128); }
  uint64_t aligned(uint64_t bytes) const { return (bytes + alignment() - 1) / alignment() * alignment(); }

  void evict(const Draft& draft, const std::string& reason) {
    if (draft.task.anchors().size() > 1) return misfits_.merges.push_back(draft.step.key);
    for (const std::string& node : draft.own_nodes) misfits_.evictions[node] = reason;
  }

  void check_sizes(const Draft& draft) {
    uint64_t largest = 0;
    uint64_t constants = 0;
    for (const Operand& operand : draft.kernel.operands) {
      if (operand.is_unbound) continue;
      if (operand.is_constant() && is_windowed(draft, capabilities_)) constants += aligned(operand.bytes());
      largest = std::max({largest, operand.bytes(), constants});
    }
    for (const Placed& input : draft.step.inputs)
      largest = std::max(largest, input.layout.bytes() > page_ ? input.layout.bytes() : 0);
    if (capabilities_.faulty.contains(draft.step.variant.family))
      evict(draft, "its kernel failed the self-test on this device");
    if (largest > capabilities_.max_buffer_bytes / alignment() * alignment())
      evict(draft, fmt::format("it needs a buffer of {} bytes, and the device binds at most {}", largest,
                               capabilities_.max_buffer_bytes));
    if (draft.accesses > capabilities_.max_accesses) {
      evict(draft, "its loops are longer than this driver runs them; a newer one has no such limit");
    }
    if (is_windowed(draft, capabilities_) &&
        draft.kernel.operands.size() + 2 * draft.kernel.addressed.size() > kMostPushConstants) {
      evict(draft,
            fmt::format("it has {} operands, more than the device can bind", draft.kernel.operands.size()));
    }
  }

  // Time advances at each barrier. Steps between two barriers may run together, so memory is reused only
  // across one, and a step needs a barrier only to read what was written since the last.
  void place_arena() {
    size_t time = 0;
    std::unordered_map<std::string, size_t> written_at;
    const auto fresh = [&](const Placed& input) {
      const Names parts = bundles_.parts_of(input.name);
      return std::any_of(parts.begin(), parts.end(), [&](const std::string& part) {
        return written_at.contains(part) && written_at[part] == time;
      });
    };
    const Draft* previous = nullptr;
    for (Draft& draft : drafts_) {
      // A shared window covers other tensors too, so a validator could not tell that it is free of hazards.
      draft.step.barrier =
          previous && (previous->stage != draft.stage || is_windowed(*previous, capabilities_) ||
                       is_windowed(draft, capabilities_) ||
                       std::any_of(draft.step.inputs.begin(), draft.step.inputs.end(), fresh));
      if (draft.step.barrier) ++time;
      for (const Placed& input : draft.step.inputs) {
        if (written_at.contains(input.name) || bundles_.place_of(input.name))
          keep_until(time, input.name, input.layout);
      }
      for (const Operand& operand : draft.kernel.operands) {
        if (operand.role == Operand::Role::scratch) keep_until(time, scratch_of(draft), operand.layout);
        if (!operand.is_arena_output()) continue;
        written_at[operand.value] = time;
        keep_until(time, operand.value, operand.layout);
      }
      previous = &draft;
    }
    const std::vector<uint64_t> addresses = place_blocks(blocks_, page_);
    for (const auto& [value, share] : shares_) {
      const uint64_t address = addresses[share.block];
      regions_[value] = {address / page_, address % page_ + share.offset, share.bytes};
      plan_.buffers.resize(std::max<size_t>(plan_.buffers.size(), address / page_ + 1));
      uint64_t& size = plan_.buffers[address / page_].bytes;
      size = std::max(size, address % page_ + blocks_[share.block].bytes);
    }
    plan_.live_bytes = peak_bytes(blocks_);
  }

  // The first mention of a value gives it a block of the arena, or its share of a bundle's.
  void keep_until(size_t time, const std::string& value, const Layout& layout) {
    const auto [share, is_new] = shares_.try_emplace(value, Share{blocks_.size(), 0, layout.bytes()});
    const Bundles::Place* place = bundles_.place_of(value);
    if (is_new && place)
      share->second = {bundle_blocks_.try_emplace(place->bundle, blocks_.size()).first->second, place->offset,
                       layout.bytes()};
    if (share->second.block == blocks_.size())
      blocks_.push_back({aligned(place ? bundles_.bytes_of(place->bundle) : layout.bytes()), time, time});
    blocks_[share->second.block].last = time;
  }

  // Room at the end of the last buffer of a role, or in a new one.
  Region append(BufferRole role, uint64_t bytes) {
    auto last = last_buffer_.find(role);
    if (last == last_buffer_.end() || plan_.buffers[last->second].bytes + bytes > page_) {
      last = last_buffer_.insert_or_assign(role, plan_.buffers.size()).first;
      plan_.buffers.push_back({role});
    }
    uint64_t& size = plan_.buffers[last->second].bytes;
    return {last->second, std::exchange(size, size + aligned(bytes)), bytes};
  }

  // Equal weights share one buffer.
  size_t buffer_of(const Weight& weight) {
    const auto [known, is_new] = weight_buffers_.try_emplace(weight.id, plan_.buffers.size());
    if (is_new) {
      plan_.buffers.push_back({BufferRole::weights, weight.bytes, weight.id});
      plan_.weights.emplace(known->second, weight);
    }
    return known->second;
  }

  // Of each constant operand. Where bindings are short, they must all lie in one buffer.
  std::map<const Operand*, Region> place_constants(const Kernel& kernel, bool windowed) {
    std::map<const Operand*, Region> regions;
    Weight joined;
    const auto is_joined = [&](const Operand& operand) { return windowed && !operand.is_unbound; };
    for (const Operand& operand : kernel.operands) {
      if (!operand.is_constant()) continue;
      regions[&operand] = is_joined(operand)
                              ? Region{0, vkfuse::append(joined, operand.weight), operand.bytes()}
                              : Region{buffer_of(operand.weight), 0, operand.bytes()};
    }
    for (auto& [operand, region] : regions)
      region.buffer = is_joined(*operand) ? buffer_of(joined) : region.buffer;
    return regions;
  }

  Region region_of(const Operand& operand, Draft& draft, Stage& stage) {
    if (operand.role == Operand::Role::input) return regions_.at(operand.value);
    if (operand.role == Operand::Role::scratch) return regions_.at(scratch_of(draft));
    if (operand.role == Operand::Role::alarms) {
      const Region words = append(BufferRole::alarms, operand.bytes());
      for (size_t i = 0; i < draft.kernel.watched.size(); ++i)
        stage.alarms.push_back({draft.kernel.watched[i], {words.buffer, words.offset + 4 * i, 4}});
      return words;
    }
    const Region region =
        operand.for_host ? append(BufferRole::download, operand.layout.bytes()) : regions_.at(operand.value);
    draft.step.outputs.push_back({operand.value, operand.layout, region});
    if (!operand.for_host) return region;
    stage.downloads.push_back(draft.step.outputs.back());
    writers_cycles_[region.buffer] += predicted_cycles(draft.step.variant.demand, capabilities_);
    return region;
  }

  void place(Draft& draft) {
    Stage& stage = plan_.stages[draft.stage];
    Step& step = draft.step;
    for (Placed& input : step.inputs) {
      const bool from_host = !regions_.contains(input.name);
      if (from_host) regions_[input.name] = append(BufferRole::upload, input.layout.bytes());
      input.region = regions_[input.name];
      if (from_host) stage.uploads.push_back(input);
    }
    const Kernel& kernel = draft.kernel;
    const bool windowed = is_windowed(draft, capabilities_);
    const std::map<const Operand*, Region> constants = place_constants(kernel, windowed);
    std::vector<uint32_t> bindings;
    std::vector<Region> regions;
    for (const Operand& operand : kernel.operands) {
      const Region region = operand.is_constant() ? constants.at(&operand) : region_of(operand, draft, stage);
      regions.push_back(region);
      if (operand.is_unbound && windowed) step.push_constants.push_back(0);
      bindings.push_back(operand.is_unbound ? 0 : bind(step, region, windowed));
      step.bytes += static_cast<double>(operand.bytes());
    }
    for (const Scalar& scalar : kernel.scalars) {
      if (scalar.is_pushed) step.push_constants.push_back(std::bit_cast<uint32_t>(scalar.value));
    }
    for (const size_t operand : kernel.addressed) step.addressed.push_back(regions[operand]);
    if (std::ranges::any_of(
            step.bindings, [&](const Region& bound) { return bound.bytes > capabilities_.max_buffer_bytes; }))
      evict(draft, "its operands lie further apart than the device can bind");
    if (step.bindings.size() > capabilities_.max_bindings) {
      std::ranges::copy(kernel.watched, std::back_inserter(misfits_.unwatched));
      if (kernel.watched.empty()) evict(draft, "its operands lie in more buffers than the device can bind");
    }
    std::string source = kernel.source(bindings, windowed);
    const auto [shader, is_new] = shaders_.emplace(source, plan_.shaders.size());
    if (is_new) {
      plan_.shaders.push_back({kernel.name, std::move(source), static_cast<uint32_t>(step.bindings.size()),
                               kernel.subgroup_size, kernel.matrix});
    }
    step.shader = shader->second;
    step.rounds = kernel.rounds;
    step.load = load_of(step, capabilities_);
    plan_.shaders[step.shader].runs_in_pieces |= step.load > 1;
    stage.steps.push_back(std::move(step));
  }

  // When bindings run out, operands in one buffer share a window from its start.
  static uint32_t bind(Step& step, const Region& region, bool windowed) {
    if (!windowed) {
      step.bindings.push_back(region);
      return static_cast<uint32_t>(step.bindings.size() - 1);
    }
    step.push_constants.push_back(static_cast<uint32_t>(region.offset / 16));
    auto window = std::find_if(step.bindings.begin(), step.bindings.end(),
                               [&](const Region& r) { return r.buffer == region.buffer; });
    if (window == step.bindings.end()) window = step.bindings.insert(window, Region{region.buffer});
    window->bytes = std::max(window->bytes, region.offset + region.bytes);
    return static_cast<uint32_t>(window - step.bindings.begin());
  }

  struct Share {
    size_t block;
    uint64_t offset;
    uint64_t bytes;
  };

  std::vector<Draft>& drafts_;
  const Bundles& bundles_;
  const Capabilities& capabilities_;
  Plan& plan_;
  uint64_t page_;
  Misfits misfits_;
  std::vector<Lifetime> blocks_;
  std::unordered_map<std::string, Share> shares_;
  std::unordered_map<size_t, size_t> bundle_blocks_;
  std::unordered_map<std::string, Region> regions_;  // from which kernels read each value
  std::map<BufferRole, size_t> last_buffer_;
  std::map<size_t, double> writers_cycles_;  // by buffer of downloads
  std::map<WeightId, size_t> weight_buffers_;
  std::unordered_map<std::string, size_t> shaders_;
};

}  // namespace

Misfits place_steps(Drafts drafts, const Capabilities& capabilities, Plan& plan) {
  return Placer(drafts, capabilities, plan).run();
}

}  // namespace vkfuse
