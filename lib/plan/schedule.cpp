#include "plan/schedule.hpp"

#include <algorithm>

namespace vkfuse {
namespace {

// Steps whose results are larger fill a device by themselves.
constexpr uint64_t kMostEarlyBytes = uint64_t{32} << 20U;
// Keeps planning linear.
constexpr size_t kMostWavesBack = 64;

// Steps with no barrier between them.
struct Wave {
  std::vector<Draft*> drafts;
  uint64_t early_bytes = 0;  // held now, though in the graph's order they would not be yet
};

uint64_t bytes_made(const Draft& draft) {
  uint64_t bytes = 0;
  for (const Operand& operand : draft.kernel.operands)
    bytes +=
        operand.role == Operand::Role::output || operand.role == Operand::Role::scratch ? operand.bytes() : 0;
  return bytes;
}

}  // namespace

void schedule(Drafts& drafts) {
  uint64_t allowance = 0;
  for (const Draft& draft : drafts.steps)
    allowance = std::clamp(2 * bytes_made(draft), allowance, kMostEarlyBytes);

  std::vector<Wave> waves;
  std::unordered_map<std::string, size_t> ready_at;
  size_t stage_start = 0;
  size_t turn = 0;
  for (Draft& draft : drafts.steps) {
    draft.step.turn = turn++;
    if (!waves.empty() && waves.back().drafts[0]->stage != draft.stage) stage_start = waves.size();
    size_t earliest = std::max(stage_start, waves.size() - std::min(waves.size(), kMostWavesBack));
    for (const Placed& input : draft.step.inputs) {
      for (const std::string& part : drafts.bundles.parts_of(input.name))
        earliest = std::max(earliest, ready_at[part]);
    }
    if (earliest == waves.size()) waves.emplace_back();
    const uint64_t bytes = bytes_made(draft);
    size_t at = waves.size() - 1;
    while (at > earliest && waves[at - 1].early_bytes + bytes <= allowance) waves[--at].early_bytes += bytes;
    waves[at].drafts.push_back(&draft);
    for (const Result& result : draft.task.results) ready_at[result.name] = at + 1;
  }

  std::vector<Draft> ordered;
  ordered.reserve(drafts.steps.size());
  for (const Wave& wave : waves) {
    for (Draft* draft : wave.drafts) ordered.push_back(std::move(*draft));
  }
  drafts.steps = std::move(ordered);
}

}  // namespace vkfuse
