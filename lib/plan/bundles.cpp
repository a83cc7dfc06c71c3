#include "plan/bundles.hpp"

#include <set>

#include "graph/geometry.hpp"

namespace vkfuse {
namespace {

// Keeps planning linear where each concat takes all that came before.
constexpr size_t kMostParts = 256;

// The layout of the concat's output, if its inputs' blocks would follow each other with no gap.
std::optional<Layout> joint_layout(const Node& concat, const Graph& graph, const Layouts& layouts,
                                   const Capabilities& capabilities) {
  if (!layouts.contains(concat.inputs[0])) return std::nullopt;
  Layout joint = layouts.at(concat.inputs[0]);
  joint.type = graph.type_of(concat.outputs[0]);
  const size_t axis = normalize_axis(concat.int_attr("axis", 0), joint.type.shape.size());
  if (joint.block != block_for(joint.type.shape[axis])) return std::nullopt;
  for (const std::string& input : concat.inputs) {
    const auto found = layouts.find(input);
    if (found == layouts.end()) return std::nullopt;
    const Layout& layout = found->second;
    const bool alike = layout.axis == axis && layout.block == joint.block &&
                       layout.storage == joint.storage && layout.rearrangements.empty();
    const bool abuts =
        layout.type.shape[axis] % joint.block == 0 && layout.bytes() % capabilities.offset_alignment == 0;
    if (!alike || !(abuts || &input == &concat.inputs.back())) return std::nullopt;
  }
  return joint;
}

}  // namespace

std::optional<Layout> Bundles::join(const Node& concat, const Graph& graph, const Layouts& layouts,
                                    const Capabilities& capabilities) {
  std::optional<Layout> joint = joint_layout(concat, graph, layouts, capabilities);
  if (!joint) return std::nullopt;
  Names parts;
  for (const std::string& input : concat.inputs) {
    for (const std::string& part : parts_of(input)) parts.push_back(part);
  }
  if (parts.size() > kMostParts || std::set(parts.begin(), parts.end()).size() < parts.size())
    return std::nullopt;

  // Each part must be where this concat wants it already, or else free to go past the bundle's end.
  const Place start = place_of(parts[0]) ? *place_of(parts[0]) : Place{sizes_.size()};
  const uint64_t end = start.bundle < sizes_.size() ? sizes_[start.bundle] : 0;
  std::vector<Place> wanted;
  uint64_t offset = start.offset;
  for (const std::string& part : parts) {
    const Place* place = place_of(part);
    if (place ? place->bundle != start.bundle || place->offset != offset : offset < end) return std::nullopt;
    wanted.push_back({start.bundle, offset});
    offset += layouts.at(part).bytes();
  }
  if (offset > capabilities.max_buffer_bytes / 2) return std::nullopt;

  sizes_.resize(std::max(sizes_.size(), start.bundle + 1));
  sizes_[start.bundle] = std::max(end, offset);
  for (size_t i = 0; i < parts.size(); ++i) places_[parts[i]] = wanted[i];
  places_[concat.outputs[0]] = start;
  parts_[concat.outputs[0]] = parts;
  return joint;
}

const Bundles::Place* Bundles::place_of(const std::string& value) const {
  const auto found = places_.find(value);
  return found == places_.end() ? nullptr : &found->second;
}

Names Bundles::parts_of(const std::string& value) const {
  const auto found = parts_.find(value);
  return found == parts_.end() ? Names{value} : found->second;
}

}  // namespace vkfuse
