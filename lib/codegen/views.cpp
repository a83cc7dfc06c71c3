#include "codegen/views.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "codegen/expression.hpp"
#include "graph/encoding.hpp"
#include "graph/geometry.hpp"

namespace vkfuse {
namespace {

bool any_lane(const Position& position) {
  return std::any_of(position.begin(), position.end(), [](const Index& index) { return index.uses_lane(); });
}

// An index that the shader computes, as a uvec4 whose lanes are equal unless `varies`.
Index computed_index(Function& function, const std::string& lanes, int64_t count, bool varies) {
  const std::string name = function.let("uvec4", "index", lanes);
  return varies ? Index::per_lane(name, count) : Index::variable(name + ".x", count);
}

// An index from a tensor: counted from the end if negative, then held inside the axis.
Index read_index(Function& function, const std::string& indices, const Position& position, int64_t count) {
  const DType dtype = function.graph().type_of(indices).dtype;
  const std::string lanes =
      fmt::format("{}({}, {})", function_for("index", dtype), function.read(indices, position), count);
  return computed_index(function, lanes, count, any_lane(position));
}

Position part(const Position& position, size_t begin, size_t end) {
  return {position.begin() + static_cast<ptrdiff_t>(begin), position.begin() + static_cast<ptrdiff_t>(end)};
}

void append(Position& position, const Position& more) {
  position.insert(position.end(), more.begin(), more.end());
}

std::string read_gather(Function& function, const Node& node, const Position& position) {
  const Shape& shape = function.graph().shape_of(node.inputs[0]);
  const size_t axis = normalize_axis(node.int_attr("axis", 0), shape.size());
  const size_t end = axis + function.graph().shape_of(node.inputs[1]).size();
  Position source = part(position, 0, axis);
  source.push_back(read_index(function, node.inputs[1], part(position, axis, end), shape[axis]));
  append(source, part(position, end, position.size()));
  return function.read(node.inputs[0], source);
}

std::string read_gather_elements(Function& function, const Node& node, const Position& position) {
  const Shape& shape = function.graph().shape_of(node.inputs[0]);
  const size_t axis = normalize_axis(node.int_attr("axis", 0), shape.size());
  Position source = position;
  source[axis] = read_index(function, node.inputs[1], position, shape[axis]);
  return function.read(node.inputs[0], source);
}

std::string read_gather_nd(Function& function, const Node& node, const Position& position) {
  const Shape& shape = function.graph().shape_of(node.inputs[0]);
  const Shape& indices = function.graph().shape_of(node.inputs[1]);
  Position source = part(position, 0, node.int_attr("batch_dims", 0));
  for (int64_t component = 0; component < indices.back(); ++component) {
    Position at = part(position, 0, indices.size() - 1);
    at.emplace_back(component);
    source.push_back(read_index(function, node.inputs[1], at, shape[source.size()]));
  }
  append(source, part(position, indices.size() - 1, position.size()));
  return function.read(node.inputs[0], source);
}

std::string read_concat(Function& function, const Node& node, const Position& position) {
  const Graph& graph = function.graph();
  const size_t axis = normalize_axis(node.int_attr("axis", 0), position.size());
  const TensorType& type = graph.type_of(node.outputs[0]);
  std::string result = function.let(vector_type(type.dtype), "concat", splat(type.dtype, 0));
  // A row that is added to one long input, as to a cache, is the same at every position. Then nothing need
  // branch, and a loop's loads can travel together. So they should in a small value, whose time is latency.
  constexpr int64_t kSmallCount = 4096;
  const auto is_long = [&](const std::string& input) { return graph.shape_of(input)[axis] > 1; };
  const bool branches =
      node.inputs.size() > 2 || (type.count() > kSmallCount &&
                                 (std::ranges::all_of(node.inputs, is_long) || position[axis].uses_lane()));
  int64_t start = 0;
  for (const std::string& input : node.inputs) {
    const int64_t size = graph.shape_of(input)[axis];
    if (size == 0) continue;
    Position source = position;
    source[axis] = position[axis] - start;
    start += size;
    // The last input may also take the padding lanes.
    const Guards inside{{source[axis], branches && start == type.shape[axis] ? round_up(size, 4) : size}};
    const std::string lanes = lane_condition(inside);
    const auto uniform = uniform_condition(inside);
    if (branches) function.open(fmt::format("if ({})", uniform.value_or("any(" + lanes + ")")));
    if (!branches && size == 1) source[axis] = 0;
    const std::string value = function.read(input, source);
    function.line(fmt::format("{} = {};", result,
                              branches && uniform ? value : select(type.dtype, lanes, value, result)));
    if (branches) function.close();
  }
  return result;
}

std::string read_pad(Function& function, const Node& node, const Position& position) {
  const Graph& graph = function.graph();
  const Padding padding = padding_of(NodeView(node, graph));
  const TensorType& type = graph.type_of(node.inputs[0]);
  Element element{node.inputs[0], position};
  for (size_t axis = 0; axis < position.size(); ++axis) {
    const int64_t cropped = std::max<int64_t>(-padding.begin[axis], 0);
    const int64_t kept = type.shape[axis] - cropped + std::min<int64_t>(padding.end[axis], 0);
    Index index = position[axis] - std::max<int64_t>(padding.begin[axis], 0);
    const bool grows = padding.begin[axis] > 0 || padding.end[axis] > 0;
    if (grows && padding.mode == PadMode::constant) {
      element.guards.push_back({index, std::max<int64_t>(kept, 0)});
    } else if (grows) {
      constexpr std::array kRules{"", "reflect_index", "edge_index", "wrap_index"};
      const char* rule = kRules.at(static_cast<size_t>(padding.mode));
      index = computed_index(function, fmt::format("{}({}, {})", rule, lane_values(index), kept), kept,
                             index.uses_lane());
    }
    element.position[axis] = index + cropped;
  }
  if (!node.has_input(2)) return function.read(element, splat(type.dtype, 0));
  return function.read(element,
                       function.read(node.inputs[2], Position(graph.shape_of(node.inputs[2]).size())));
}

// Field `index` of a row of packed words, as floats.
std::string read_field(Function& function, const std::string& words, const Index& row, const Index& index,
                       int64_t bits) {
  const int64_t each = 32 / bits;
  const std::optional<Index> start = each % 4 == 0 ? index.aligned_start(4) : std::nullopt;
  const std::string word = function.read(
      words, broadcast_position({row, start.value_or(index) / each}, function.graph().shape_of(words)));
  return fmt::format("vec4(({} >> {}) & {})", word, lane_values(index % each * bits), (1 << bits) - 1);
}

std::string read_dequantize(Function& function, const Node& node, const Position& position) {
  const Encoding encoding(NodeView(node, function.graph()));
  const Index block = encoding.blocks() == 1 ? Index(0) : position[1] / encoding.block;
  const std::string& scales = node.inputs[kCodeScales];
  const std::string code = read_field(function, node.inputs[kCodes], position[0], position[1], encoding.bits);
  const std::string zero = node.has_input(kCodeZeros) ? read_field(function, node.inputs[kCodeZeros],
                                                                   position[0], block, encoding.zero_bits())
                                                      : float_literal(static_cast<double>(encoding.zero));
  const std::string scale =
      function.read(scales, broadcast_position({position[0], block}, function.graph().shape_of(scales)));
  return function.let("vec4", "decoded", fmt::format("({} - {}) * {}", code, zero, scale));
}

// Whether it only repeats each of so many inputs equally often, which needs no table.
bool repeats_evenly(const ResizeAxis& axis, int64_t inputs) {
  const int64_t outputs = std::ssize(axis.index);
  if (interpolates(axis) || outputs % inputs != 0) return false;
  for (int64_t i = 0; i < outputs; ++i) {
    if (axis.index[i] != i / (outputs / inputs)) return false;
  }
  return true;
}

// Loops over the taps of each axis that changes, with their indices and weights in tables.
std::string read_resize(Function& function, const Node& node, const Position& position) {
  const Graph& graph = function.graph();
  const TensorType& type = graph.type_of(node.inputs[0]);
  const std::vector<ResizeAxis> axes = resize_of(NodeView(node, graph));
  std::string result = function.let(vector_type(type.dtype), "resize", splat(type.dtype, 0));
  Position source = position;
  std::string weight;
  size_t loops = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const ResizeAxis& taps = axes[axis];
    if (taps.taps == 0) continue;
    if (repeats_evenly(taps, type.shape[axis])) {
      source[axis] = position[axis] / (std::ssize(taps.index) / type.shape[axis]);
      continue;
    }
    const Variable tap{function.fresh("tap"), taps.taps};
    function.open(fmt::format("{0}for (uint {1} = 0u; {1} < {2}u; ++{1})",
                              taps.taps <= 4 ? "[[unroll]] " : "", tap.name, taps.taps),
                  taps.taps);
    ++loops;
    const Shape shape{graph.shape_of(node.outputs[0])[axis], taps.taps};
    const auto look_up = [&](const Tensor& table) {
      return function.load(function.program().add_table(table, {position[axis], tap.index()}));
    };
    const std::string index = look_up(Tensor::from_ints({DType::int32, shape}, taps.index));
    source[axis] =
        computed_index(function, "uvec4(" + index + ")", type.shape[axis], position[axis].uses_lane());
    if (!interpolates(taps)) continue;
    const std::string factor = look_up(Tensor::from_doubles({DType::float32, shape}, taps.weight));
    weight = function.let("vec4", "weight", weight.empty() ? factor : fmt::format("{} * {}", weight, factor));
  }
  const std::string value = function.read(node.inputs[0], source);
  function.line(weight.empty() ? fmt::format("{} = {};", result, value)
                               : fmt::format("{} += {} * {};", result, weight, value));
  for (; loops > 0; --loops) function.close();
  return result;
}

}  // namespace

bool interpolates(const ResizeAxis& axis) {
  return axis.taps > 1 ||
         std::any_of(axis.weight.begin(), axis.weight.end(), [](double w) { return w != 1; });
}

bool moves_indices(const Node& node, const Graph& graph) {
  if (node.op == "copy") return graph.type_of(node.inputs[0]).dtype == graph.type_of(node.outputs[0]).dtype;
  return node.op == "reshape" || node.op == "transpose" || node.op == "slice";
}

std::optional<Position> source_position(const Node& node, const Graph& graph, const Position& position) {
  if (!moves_indices(node, graph)) return std::nullopt;
  const Shape& input = graph.shape_of(node.inputs[0]);
  if (node.op == "reshape") return reshape_position(position, graph.shape_of(node.outputs[0]), input);
  if (node.op == "copy") return broadcast_position(position, input);
  Position source = position;
  if (node.op == "transpose") {
    const std::vector<size_t> permutation = permutation_of(NodeView(node, graph));
    for (size_t axis = 0; axis < position.size(); ++axis) source[permutation[axis]] = position[axis];
  } else {
    const std::vector<SliceAxis> axes = slice_of(NodeView(node, graph));
    for (size_t axis = 0; axis < position.size(); ++axis) {
      source[axis] = position[axis] * (axes[axis].count > 1 ? axes[axis].step : 0) + axes[axis].start;
    }
  }
  return source;
}

std::string read_view(Function& function, const Node& node, const Position& position) {
  if (const auto source = source_position(node, function.graph(), position)) {
    return function.read(node.inputs[0], *source);
  }
  using Reader = std::string (*)(Function&, const Node&, const Position&);
  static const std::map<std::string, Reader> readers{
      {"concat", read_concat},       {"dequantize", read_dequantize},
      {"gather", read_gather},       {"gather_elements", read_gather_elements},
      {"gather_nd", read_gather_nd}, {"pad", read_pad},
      {"resize", read_resize}};
  return readers.at(node.op)(function, node, position);
}

std::optional<Address> direct_address(Program& program, const Element& element) {
  const std::string* value = &element.value;
  std::optional<Position> position = element.position;
  while (const Node* node = program.task().producer(*value)) {
    position = source_position(*node, program.graph(), *position);
    if (!position) return std::nullopt;
    value = node->inputs.data();
  }
  if (!program.task().inputs.contains(*value)) return std::nullopt;
  return program.address(*value, *position);
}

}  // namespace vkfuse
