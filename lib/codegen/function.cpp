#include "codegen/function.hpp"

#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "codegen/expression.hpp"
#include "codegen/taps.hpp"
#include "codegen/views.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

std::string constant_vector(const Tensor& scalar) {
  if (is_float(scalar.dtype())) return splat(scalar.dtype(), scalar.get_double(0));
  const auto bits = static_cast<uint64_t>(scalar.get_int(0));
  const auto low = static_cast<uint32_t>(bits);
  if (!is_long(scalar.dtype())) return fmt::format("ivec4({}u)", low);
  return fmt::format("long4(uvec4({}u), ivec4({}u))", low, bits >> 32U);
}

std::string load_one(Program& program, const Address& address, const Index& offset) {
  const std::string item = bounded(offset, address.layout.elements());
  program.count_accesses(1);
  if (address.layout.storage == Storage::i8) {
    return fmt::format("byte_of({}[{}], {}, {})", program.array(address, 4),
                       program.subscript(address, 4, "(" + item + ") / 4u"), item,
                       byte_offset(address.layout.type.dtype));
  }
  if (address.layout.storage != Storage::f16) {
    return fmt::format("{}[{}]", program.array(address, 1), program.subscript(address, 1, item));
  }
  return fmt::format("half_of({}[{}], {})", program.array(address, 2),
                     program.subscript(address, 2, "(" + item + ") / 2u"), item);
}

// An element of a matrix of depth x columns, from the tiles in which a product holds it.
std::string read_packed(Function& function, const PackedMatrix& matrix, const Shape& shape,
                        const Position& position) {
  const Packing& packing = matrix.packing;
  const auto tile_size = std::ssize(packing.order);
  Ints places(packing.columns * packing.depth);
  for (int64_t i = 0; i < tile_size; ++i)
    places[packing.order[i].first * packing.depth + packing.order[i].second] = i;
  const Index& k = position[0];
  const Index& column = position[1];
  Program& program = function.program();
  const Tensor table = Tensor::from_ints({DType::int32, {packing.columns, packing.depth}}, places);
  const std::string place =
      function.load(program.add_table(table, {column % packing.columns, k % packing.depth}));
  const Index tile = packing.tiles_along_depth
                         ? column / packing.columns * (round_up(shape[0], packing.padding) / packing.depth) +
                               k / packing.depth
                         : k / packing.depth * (round_up(shape[1], packing.padding) / packing.columns) +
                               column / packing.columns;
  const Layout layout{{DType::float32, {packing.elements(shape[1], shape[0])}}, packing.storage};
  Address address = program.add_constant(layout, matrix.weight.id, matrix.weight.fill);
  address.offset =
      tile * tile_size + Index::per_lane(function.let("uvec4", "place", "uvec4(" + place + ")"), tile_size);
  return function.let("vec4", "constant", function.load(address));
}

}  // namespace

std::string bounded(const Index& index, int64_t count) {
  return index.within(count) ? index.glsl() : fmt::format("min({}, {}u)", index.glsl(), count - 1);
}

Index bounded_index(const Index& index, int64_t count) {
  return index.within(count) ? index : Index::variable(bounded(index, count), count);
}

std::string vector_type(DType dtype) {
  if (is_float(dtype)) return "vec4";
  return is_long(dtype) ? "long4" : "ivec4";
}

std::string float_literal(double value) {
  const auto single = static_cast<float>(value);
  if (single != 0 && !std::isnormal(single)) {
    return fmt::format("uintBitsToFloat({:#x}u)", std::bit_cast<uint32_t>(single));
  }
  const std::string text = fmt::format("{}", single);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string splat(DType dtype, double value) {
  if (is_float(dtype)) return "vec4(" + float_literal(value) + ")";
  return constant_vector(Tensor::scalar(dtype, value));
}

std::optional<std::string> uniform_condition(const Guards& guards, int64_t width) {
  Names tests;
  for (const Guard& guard : guards) {
    if (guard.index.within(guard.count)) continue;
    std::optional<Index> index = guard.index;
    if (index->uses_lane()) index = guard.count % width == 0 ? index->aligned_start(width) : std::nullopt;
    if (!index) return std::nullopt;
    // A negative index wraps to a large uint, so one test covers both ends.
    tests.push_back(fmt::format("{} < {}u", index->glsl(), guard.count));
  }
  return tests.empty() ? "true" : join(tests, " && ");
}

std::string lane_condition(const Guards& guards) {
  if (const auto uniform = uniform_condition(guards)) return "bvec4(" + *uniform + ")";
  Names lanes;
  for (int64_t lane = 0; lane < 4; ++lane) {
    Guards of_lane = guards;
    for (Guard& guard : of_lane) guard.index = guard.index.at_lane(lane);
    lanes.push_back(uniform_condition(of_lane).value_or(""));
  }
  return "bvec4(" + join(lanes, ", ") + ")";
}

std::string lane_values(const Index& index) {
  Names lanes;
  for (int64_t lane = 0; lane < (index.uses_lane() ? 4 : 1); ++lane)
    lanes.push_back(index.at_lane(lane).glsl());
  return "ivec4(" + join(lanes, ", ") + ")";
}

std::string parameters(const Variables& variables) {
  Names names;
  for (const Variable& variable : variables) names.push_back("uint " + variable.name);
  return join(names, ", ");
}

std::string Function::read(const std::string& value, const Position& position) {
  std::string key;
  for (const Index& index : position) key += index.glsl() + ",";
  key += ";" + value;
  for (const Scope& scope : scopes_) {
    if (const auto known = scope.known.find(key); known != scope.known.end()) return known->second;
  }
  std::string result = compute(value, position);
  scopes_.back().known[key] = result;
  return result;
}

std::string Function::read(const Element& element, const std::string& otherwise) {
  // Loading first and selecting after keeps the loads free of branches, so that many can be in flight.
  std::string value = read(element.value, element.position);
  if (uniform_condition(element.guards) == "true") return value;
  const DType dtype = graph().type_of(element.value).dtype;
  return let(vector_type(dtype), "guarded", select(dtype, lane_condition(element.guards), value, otherwise));
}

std::string Function::read_any(const Elements& elements) {
  if (elements.size() == 1) return read(elements[0], "vec4(0.0)");
  std::string result = let("vec4", "either", "vec4(0.0)");
  for (const Element& element : elements) {
    open(fmt::format("if (any({}))", lane_condition(element.guards)));
    line(fmt::format("{} = {};", result, read(element, result)));
    close();
  }
  return result;
}

std::string Function::compute(const std::string& value, const Position& position) {
  const Node* node = program_->task().producer(value);
  const std::string type = vector_type(graph().type_of(value).dtype);
  if (!node) {
    const Tensor* constant = graph().constant(value);
    if (constant && constant->count() == 1) {
      return constant->dtype() == DType::float32
                 ? "vec4(" + program_->scalar(value, constant->get_double(0)) + ")"
                 : constant_vector(*constant);
    }
    const auto& packed = program_->task().facts->packed;
    if (const auto matrix = packed.find(value); matrix != packed.end())
      return read_packed(*this, matrix->second, constant->shape(), position);
    return let(type, constant ? "constant" : "loaded", load(program_->address(value, position)));
  }
  const OpKind kind = schema_of(node->op).kind;
  if (kind == OpKind::anchor) return read_depthwise(*this, *node, position);
  if (kind == OpKind::view) return read_view(*this, *node, position);
  const auto known = [&](const std::string& earlier) {
    return read(earlier, broadcast_position(position, graph().shape_of(earlier)));
  };
  Names operands;
  for (const std::string& input : data_inputs(*node)) operands.push_back(known(input));
  return let(type, node->op, apply_elementwise(*node, *program_, operands, known));
}

std::string Function::load(const Address& address) {
  const Layout& layout = address.layout;
  const bool in_pairs = layout.storage == Storage::i64;
  if (const auto start = address.offset.aligned_start(4); start && !in_pairs) {
    program_->count_accesses(1);
    const std::string quad =
        program_->item_at(address, 4, bounded_index(*start / 4, ceil_div(layout.elements(), 4)));
    if (layout.storage == Storage::i8)
      return fmt::format("unpack_byte4({}, {})", quad, byte_offset(layout.type.dtype));
    return layout.storage == Storage::f16 ? "unpack_half4(" + quad + ")" : quad;
  }
  Names lanes;
  for (int64_t lane = 0; lane < (address.offset.uses_lane() ? 4 : 1); ++lane) {
    lanes.push_back(load_one(*program_, address, address.offset.at_lane(lane)));
  }
  if (in_pairs) lanes.resize(4, std::string(lanes[0]));
  return fmt::format("{}({})", in_pairs ? "long_from_pairs" : vector_type(layout.type.dtype),
                     join(lanes, ",\n      "));
}

std::string Function::fresh(const std::string& stem) { return fmt::format("{}_{}", stem, uses_[stem]++); }

std::string Function::let(const std::string& type, const std::string& stem, const std::string& expression) {
  std::string name = fresh(stem);
  line(fmt::format("{} {} = {};", type, name, expression));
  return name;
}

void Function::line(const std::string& text) {
  text_ += std::string(2 * scopes_.size(), ' ') + text + "\n";
  length_ += scopes_.back().trips * static_cast<double>(text.size());
}

void Function::open(const std::string& header, int64_t trips) {
  line(header + " {");
  scopes_.push_back({.trips = scopes_.back().trips * static_cast<double>(trips)});
  program_->note_read_trips(scopes_.back().trips);
}

void Function::close() {
  scopes_.pop_back();
  line("}");
}

void Function::finish(const std::string& signature) {
  program_->add_code(signature + " {\n" + text_ + "}\n");
}

void define_load(Program& program, const std::string& name, const Variables& variables,
                 const Element& element, const std::string& otherwise) {
  const DType dtype = program.graph().type_of(element.value).dtype;
  Function function(program);
  function.line("return " + function.read(element, otherwise.empty() ? splat(dtype, 0) : otherwise) + ";");
  function.finish(fmt::format("{} {}({})", vector_type(dtype), name, parameters(variables)));
}

}  // namespace vkfuse
