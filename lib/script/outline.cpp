#include "script/outline.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/branches.hpp"
#include "graph/refusal.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

using Source = Outline::Source;

// Worth a trip to the device.
bool is_heavy(const Node& node) {
  return has_trait(node, trait::kMultiplies | trait::kPools | trait::kResamples) ||
         node.op.ends_with("_normalization") || node.op.ends_with("_pool") ||
         is_among(node.op, {"gemm", "einsum", "recurrence", "roi_align", "deform_conv", "dft", "lrn"});
}

// Follows what the values of a graph come from, node by node.
class Sources {
 public:
  explicit Sources(const Graph& graph) {
    for (const Input& input : graph.inputs) {
      const bool is_list = !is_float(input.dtype) && input.dims.size() <= 1;
      const bool is_setting =
          could_be_setting(input) && (!is_open(input) || is_list || !input.default_value.empty());
      of_[input.name] = !is_setting || input.is_carried ? Source::data
                        : is_float(input.dtype)         ? Source::float_settings
                                                        : Source::integer_settings;
    }
  }

  Source of(const std::string& value) const {
    const auto found = of_.find(value);
    return found == of_.end() ? Source::constants : found->second;
  }

  bool waits_for_data(const Node& node) const {
    const Schema& schema = schema_of(node.op);
    return has_trait(node, trait::kOnHost) || std::ranges::any_of(schema.static_inputs, [&](size_t input) {
             return node.has_input(input) && of(node.inputs[input]) == Source::data;
           });
  }

  // A small input that is summed, multiplied or compared as a float is no setting, but data.
  Source note(const Node& node, bool on_host) {
    const Schema& schema = schema_of(node.op);
    Source source = on_host ? Source::data : Source::constants;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Source given = of(node.inputs[i]);
      source = std::max(source, schema.is_type_only(i) ? std::min(given, Source::shapes) : given);
    }
    const bool compares = node.op.starts_with("less") || node.op.starts_with("greater") || node.op == "equal";
    const bool mixes =
        schema.kind == OpKind::anchor ? node.op != "if" : has_trait(node, trait::kReduces) || is_heavy(node);
    if (source > Source::shapes && (mixes || (compares && source == Source::float_settings)))
      source = Source::data;
    for (const std::string& output : node.outputs) {
      if (!output.empty()) of_[output] = source;
    }
    return source;
  }

 private:
  std::unordered_map<std::string, Source> of_;
};

// For each node, the "loop_begin" nodes on whose trips it depends.
std::vector<std::set<size_t>> loops_of(const std::vector<Node>& nodes,
                                       const std::unordered_map<std::string, size_t>& producers) {
  std::vector<std::set<size_t>> loops(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& input : nodes[i].inputs) {
      if (const auto from = producers.find(input); from != producers.end())
        loops[i].insert(loops[from->second].begin(), loops[from->second].end());
    }
    if (nodes[i].op == "loop_begin") loops[i].insert(i);
    if (nodes[i].op != "loop_end") continue;
    const auto begin = producers.find(nodes[i].inputs[0]);
    const size_t count = nodes[i].inputs.size();
    if (begin == producers.end() || nodes[begin->second].op != "loop_begin" ||
        nodes[begin->second].inputs.size() != count || nodes[begin->second].outputs.size() != count ||
        nodes[i].outputs.size() + 2 != count)
      invalid("{}: it must read the trip of a loop_begin that has as many values", describe(nodes[i]));
    loops[i].erase(begin->second);
  }
  return loops;
}

}  // namespace

bool needs_script(const Graph& graph) {
  Sources sources(graph);
  for (const Node* node : flattened(graph.nodes)) {
    if (sources.waits_for_data(*node)) return true;
    sources.note(*node, false);
  }
  return false;
}

Outline::Outline(const Graph& graph) {
  std::unordered_map<std::string, std::string> aliases;
  const auto resolve = [&](Names names) {
    for (std::string& name : names) {
      if (const auto alias = aliases.find(name); alias != aliases.end()) name = alias->second;
    }
    return names;
  };
  for (Node& node : open_groups(graph.nodes)) {
    node.inputs = resolve(node.inputs);
    if (node.op == "identity") {
      aliases[node.outputs[0]] = node.inputs[0];
      continue;
    }
    for (const std::string& output : node.outputs) producers_[output] = nodes_.size();
    nodes_.push_back(std::move(node));
  }
  producers_.erase("");
  for (const Input& input : graph.inputs) inputs_.insert(input.name);
  regions_.push_back({.results = resolve(graph.outputs)});
  find_regions();
  find_places(graph);
  for (ScriptRegion& region : regions_) cut_into_stages(region);
}

size_t Outline::open_region(size_t parent, Names results, std::optional<size_t> begin) {
  regions_.push_back(
      {.parent = parent, .depth = regions_[parent].depth + 1, .begin = begin, .results = std::move(results)});
  return regions_.size() - 1;
}

// A node belongs to the innermost region that holds all its readers, but not to a loop that does not change
// it.
void Outline::find_regions() {
  constexpr size_t kDeepest = 200;
  const std::vector<std::set<size_t>> loops = loops_of(nodes_, producers_);
  owners_.resize(nodes_.size());
  const auto demand = [&](const Names& values, size_t reader) {
    for (const std::string& value : values) {
      const auto from = producers_.find(value);
      if (from == producers_.end()) continue;
      size_t a = reader;
      for (size_t b = owners_[from->second].value_or(reader); a != b;) {
        size_t& deeper = regions_[a].depth > regions_[b].depth ? a : b;
        deeper = regions_[deeper].parent;
      }
      owners_[from->second] = a;
    }
  };
  demand(regions_[0].results, 0);
  for (size_t i = nodes_.size(); i-- > 0;) {
    if (!owners_[i]) continue;
    const Node& node = nodes_[i];
    size_t owner = owners_[i].value_or(0);
    while (regions_[owner].begin && !loops[i].contains(regions_[owner].begin.value_or(0)))
      owner = regions_[owner].parent;
    if (node.op == "loop_begin" ? regions_[owner].begin != i : owner == 0 && !loops[i].empty())
      invalid("{}: its value changes with each trip of a loop, but is read outside it", describe(node));
    if (regions_[owner].depth > kDeepest)
      invalid("branches and loops are nested more than {} deep", kDeepest);
    owners_[i] = owner;
    if (node.op == "if") {
      inner_[i] = regions_.size();
      for (const double condition : {1, 0}) {
        const Names results = results_of_branch(node, Tensor::scalar(DType::boolean, condition));
        demand(results, open_region(owner, results));
      }
      demand({node.inputs[0]}, owner);
    } else if (node.op == "loop_end") {
      inner_[i] =
          open_region(owner, {node.inputs.begin() + 1, node.inputs.end()}, producers_.at(node.inputs[0]));
      demand(node.inputs, inner_[i]);
    } else {
      demand(node.inputs, node.op == "loop_begin" ? regions_[owner].parent : owner);
    }
  }
}

void Outline::find_places(const Graph& graph) {
  Sources sources(graph);
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Node& node = nodes_[i];
    bool on_host = sources.waits_for_data(node);
    // An "if" that shapes decide is compiled with its neighbours, unless it holds or hands on what the host
    // makes.
    if (node.op == "if" && owners_[i]) {
      const auto is_from_host = [&](const std::string& value) {
        return producers_.contains(value) && places_[producers_.at(value)] == Place::host;
      };
      on_host = on_host || regions_[inner_[i]].has_host_nodes || regions_[inner_[i] + 1].has_host_nodes ||
                std::ranges::any_of(node.inputs, is_from_host);
    }
    const Source source = sources_.emplace_back(sources.note(node, on_host));
    places_.push_back(on_host                 ? Place::host
                      : node.op == "if"       ? Place::device
                      : source < Source::data ? Place::repeated
                      : is_heavy(node)        ? Place::device
                                              : Place::anywhere);
    if (!owners_[i]) continue;
    ScriptRegion& region = regions_[owners_[i].value_or(0)];
    region.has_host_nodes |= on_host;
    if (node.op != "loop_begin") region.nodes.push_back(i);
  }
}

// The node, and those of the regions inside it.
std::vector<size_t> Outline::nodes_within(size_t node) const {
  std::vector<size_t> all{node};
  for (size_t next = 0; next < all.size(); ++next) {
    const auto first = inner_.find(all[next]);
    if (first == inner_.end()) continue;
    for (size_t i = 0; i < (nodes_[first->first].op == "if" ? 2 : 1); ++i) {
      const ScriptRegion& region = regions_[first->second + i];
      all.insert(all.end(), region.nodes.begin(), region.nodes.end());
      if (region.begin) all.push_back(*region.begin);
    }
  }
  return all;
}

// From outside it.
Names Outline::reads_of(size_t node) const {
  if (!inner_.contains(node)) return nodes_[node].inputs;
  const std::vector<size_t> all = nodes_within(node);
  const std::unordered_set<size_t> inside(all.begin(), all.end());
  Names reads;
  for (const size_t index : all) {
    for (const std::string& input : nodes_[index].inputs) {
      if (!producers_.contains(input) || !inside.contains(producers_.at(input))) reads.push_back(input);
    }
  }
  return reads;
}

// The nodes to repeat for these values, and what is then read. Those that are `known` are left out, and the
// rest become so.
Outline::Needs Outline::needs_of(Names values, std::unordered_set<std::string>& known) const {
  Needs needs;
  while (!values.empty()) {
    const std::string value = std::move(values.back());
    values.pop_back();
    const auto from = producers_.find(value);
    if ((from == producers_.end() && !inputs_.contains(value)) || !known.insert(value).second) continue;
    if (from == producers_.end() || places_[from->second] != Place::repeated) {
      needs.leaves.push_back(value);
      continue;
    }
    const Node& node = nodes_[from->second];
    needs.repeated.push_back(from->second);
    known.insert(node.outputs.begin(), node.outputs.end());
    values.insert(values.end(), node.inputs.begin(), node.inputs.end());
  }
  return needs;
}

// Even stages are the device's and odd ones the host's. Each node goes into the first that suits it, and then
// a light one leaves the host if only later stages read it.
std::map<size_t, std::vector<size_t>> Outline::stage_nodes(const ScriptRegion& region) const {
  std::unordered_map<std::string, size_t> ready;
  std::unordered_map<size_t, size_t> stage_of;
  std::set<size_t> used;
  for (const size_t index : region.nodes) {
    size_t stage = 0;
    for (const std::string& value : reads_of(index))
      stage = std::max(stage, value.empty() ? 0 : ready[value]);
    if (places_[index] == (stage % 2 == 0 ? Place::host : Place::device)) ++stage;
    for (const std::string& output : nodes_[index].outputs) ready[output] = stage;
    stage_of[index] = stage;
    if (places_[index] == Place::device) used.insert(stage);
  }
  std::map<size_t, std::vector<size_t>> stages;
  std::unordered_map<std::string, size_t> due;
  for (auto index = region.nodes.rbegin(); index != region.nodes.rend(); ++index) {
    size_t first_reader = SIZE_MAX;
    for (const std::string& output : nodes_[*index].outputs)
      first_reader = std::min(first_reader, due.contains(output) ? due[output] : SIZE_MAX);
    size_t stage = places_[*index] == Place::repeated ? first_reader : stage_of[*index];
    if (places_[*index] == Place::anywhere && stage % 2 == 1 && first_reader > stage &&
        used.contains(stage + 1))
      ++stage;
    for (const std::string& value : reads_of(*index)) {
      if (!value.empty()) due[value] = std::min(due.contains(value) ? due[value] : SIZE_MAX, stage);
    }
    if (places_[*index] != Place::repeated) stages[stage].push_back(*index);
  }
  return stages;
}

void Outline::cut_into_stages(ScriptRegion& region) const {
  std::map<size_t, std::vector<size_t>> placed = stage_nodes(region);
  placed[SIZE_MAX];  // where the host makes those of the results that are repeated
  std::unordered_set<std::string> on_host;
  for (const auto& [number, own] : placed) {
    ScriptStage stage{.on_device = number % 2 == 0};
    std::unordered_set<std::string> on_device;
    Names wanted = number == SIZE_MAX ? region.results : Names();
    for (const size_t index : own) {
      for (const size_t part : stage.on_device ? nodes_within(index) : std::vector{index}) {
        const Node& node = nodes_[part];
        stage.nodes.push_back(part);
        on_device.insert(node.outputs.begin(), node.outputs.end());
        // The regions inside a node of the host repeat for themselves.
        const Names& inputs =
            node.op == "loop_end" ? nodes_[producers_.at(node.inputs[0])].inputs : node.inputs;
        wanted.insert(wanted.end(), inputs.begin(),
                      node.op == "if" && !stage.on_device ? inputs.begin() + 1 : inputs.end());
      }
    }
    Needs needs = needs_of(std::move(wanted), stage.on_device ? on_device : on_host);
    stage.nodes.insert(stage.nodes.end(), needs.repeated.begin(), needs.repeated.end());
    std::ranges::sort(stage.nodes);
    stage.reads = std::move(needs.leaves);
    region.stages.push_back(std::move(stage));
  }

  std::unordered_set<std::string> read_later;
  needs_of(region.results, read_later);
  auto stage = region.stages.rbegin();
  for (auto numbered = placed.rbegin(); numbered != placed.rend(); ++numbered, ++stage) {
    for (const size_t index : numbered->second)
      std::ranges::copy_if(
          nodes_[index].outputs, std::back_inserter(stage->results),
          [&](const std::string& value) { return !value.empty() && read_later.contains(value); });
    for (const size_t index : numbered->second) needs_of(reads_of(index), read_later);
  }
}

}  // namespace vkfuse
