#include "runtime/index_checks.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/geometry.hpp"

namespace vkfuse {

IndexChecks::IndexChecks(const Graph& graph) {
  // For each value that holds the elements of an integer input and no others, that input.
  std::unordered_map<std::string, std::string> sources;
  for (const Input& input : graph.inputs) {
    if (!is_float(input.dtype)) sources[input.name] = input.name;
  }
  if (sources.empty()) return;
  for (const Node& node : open_groups(graph.nodes)) {
    const bool gathers = node.op == "gather" || node.op == "gather_elements";
    const bool moves = is_among(
        node.op, {"copy", "expand", "flatten", "identity", "reshape", "squeeze", "transpose", "unsqueeze"});
    const auto source = gathers || moves ? sources.find(node.inputs[gathers ? 1 : 0]) : sources.end();
    if (source == sources.end()) continue;
    const TensorType& result = graph.type_of(node.outputs[0]);
    if (result.count() == 0) continue;
    if (gathers) {
      const Shape& table = graph.shape_of(node.inputs[0]);
      bounds_.push_back(
          {source->second, table[normalize_axis(node.int_attr("axis", 0), table.size())], describe(node)});
    } else if (result.dtype == DType::int32 || result.dtype == DType::int64) {
      sources.emplace(node.outputs[0], source->second);
    }
  }
}

bool IndexChecks::admits(const std::string& input, int64_t index) const {
  return std::none_of(bounds_.begin(), bounds_.end(),
                      [&](const Bound& bound) { return bound.input == input && index >= bound.size; });
}

void IndexChecks::run(const Tensors& inputs) const {
  for (const Bound& bound : bounds_) {
    const Tensor& indices = inputs.at(bound.input);
    for (int64_t i = 0, count = indices.count(); i < count; ++i) {
      const int64_t index = indices.get_int(i);
      if (index >= -bound.size && index < bound.size) continue;
      invalid("input '{}' holds the index {}, but {} picks from {} elements", bound.input, index,
              bound.reader, bound.size);
    }
  }
}

}  // namespace vkfuse
