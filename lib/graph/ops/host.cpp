// Ops whose results no shape foretells. They run on the host, between compilations.

#include "base/error.hpp"
#include "graph/ops/families.hpp"
#include "graph/refusal.hpp"

namespace vkfuse {
namespace {

Schema host_op(std::string_view name, size_t least, size_t most, std::vector<AttrSchema> attrs = {},
               size_t outputs = 1) {
  return {.name = name,
          .traits = trait::kOnHost,
          .min_inputs = least,
          .max_inputs = most,
          .max_outputs = outputs,
          .attrs = std::move(attrs),
          .refuse = [](const NodeView&) { unsupported("{}", kDataDependentShape); }};
}

}  // namespace

std::vector<Schema> host_ops() {
  using enum AttrType;
  // It reads the condition, the results of the first branch, and those of the second. Where shapes decide
  // the condition, the branch is chosen before compiling.
  Schema choice = host_op("if", 3, kAnyCount, {}, kAnyCount);
  choice.traits = 0;
  choice.static_inputs = {0};
  return {
      choice,
      // (most trips, condition, values...) gives (trip, condition, values...), on which the body depends.
      host_op("loop_begin", 2, kAnyCount, {}, kAnyCount),
      // (trip, next condition, next values...) gives the last values.
      host_op("loop_end", 3, kAnyCount, {}, kAnyCount),
      host_op("compress", 2, 2, {{"axis"}}),
      host_op("non_max_suppression", 2, 5, {{"center_point_box"}}),
      host_op("non_zero", 1, 1),
      host_op("unique", 1, 1, {{"axis"}, {"sorted"}}, 4),
      // Of a shape. A second input only places it in a loop.
      host_op("random", 1, 2, {{"distribution", string, 0, {"uniform", "normal"}}, {"seed", number}}),
      // A second input is the result for an empty sequence.
      host_op("concat_from_sequence", 1, 2, {{"axis"}, {"new_axis"}}),
      host_op("sequence_at", 2, 2, {{"from_end"}, {"passes_tensors"}}),
      host_op("sequence_construct", 0, kAnyCount),
      host_op("sequence_erase", 1, 2),
      host_op("sequence_insert", 2, 3),
      host_op("sequence_length", 1, 1),
      host_op("split_to_sequence", 1, 2, {{"axis"}, {"keepdims"}}),
      host_op("optional", 0, 1),
      host_op("optional_get_element", 1, 1),
      host_op("optional_has_element", 0, 1),
  };
}

}  // namespace vkfuse
