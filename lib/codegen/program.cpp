#include "codegen/program.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "codegen/function.hpp"
#include "codegen/library.hpp"

namespace vkfuse {
namespace {

// Smaller constants are not worth a binding, of which a kernel has few.
constexpr uint64_t kLeastWeightBytes = 4096;
constexpr size_t kMostWeights = 4;

Address located(Address address, const Position& position) {
  const Layout& layout = address.layout;
  address.stored = position;
  const Shape* shape = &layout.type.shape;
  for (const Rearrangement& step : layout.rearrangements) {
    Position next;
    for (const size_t axis : step.permutation) next.push_back(address.stored[axis]);
    address.stored = next.empty() ? reshape_position(address.stored, *shape, step.shape) : next;
    shape = &step.shape;
  }
  if (!layout.axis) {
    address.offset = flatten(address.stored, *shape);
    return address;
  }
  Position others = address.stored;
  Shape rows = *shape;
  const Index along = std::exchange(others[*layout.axis], 0);
  rows[*layout.axis] = 1;
  address.offset = (along / layout.block * element_count(rows) + flatten(others, rows)) * layout.block +
                   along % layout.block;
  return address;
}

Layout constant_layout(const TensorType& type, Storage storage, const Position& position) {
  Layout layout{type, storage};
  const auto lanes =
      std::find_if(position.begin(), position.end(), [](const Index& i) { return i.uses_lane(); });
  if (lanes == position.end()) return layout;
  const auto axis = static_cast<size_t>(lanes - position.begin());
  const bool contiguous = strides_of(type.shape)[axis] == 1 && type.shape[axis] % 4 == 0;
  if (!contiguous && lanes->aligned_start(4)) {
    layout.axis = axis;
    layout.block = block_for(type.shape[axis]);
  }
  return layout;
}

struct ArrayType {
  std::string_view suffix;
  std::string_view glsl;
  int64_t bytes;
};

// Halves are read and written as whole words, so no device needs 16-bit storage.
ArrayType array_type(Storage storage, int64_t width) {
  switch (storage) {
    case Storage::f32: return width == 1 ? ArrayType{"float", "float", 4} : ArrayType{"float4", "vec4", 16};
    case Storage::i32: return width == 1 ? ArrayType{"int", "int", 4} : ArrayType{"int4", "ivec4", 16};
    case Storage::i8:
      if (width == 4) return {"byte4", "uint", 4};
      return width == 8 ? ArrayType{"byte8", "uvec2", 8} : ArrayType{"byte16", "uvec4", 16};
    case Storage::i64: return {"long", "uvec2", 8};
    default:
      if (width == 2) return {"half2", "uint", 4};
      return width == 4 ? ArrayType{"half4", "uvec2", 8} : ArrayType{"half8", "uvec4", 16};
  }
}

std::string kernel_name(const Task& task) {
  constexpr size_t kMostOps = 6;
  Names ops;
  for (const Node& node : task.nodes) {
    if (std::find(ops.begin(), ops.end(), node.op) == ops.end() && ops.size() < kMostOps)
      ops.push_back(node.op);
  }
  return join(ops, "+");
}

}  // namespace

void Program::define(std::string_view name, const std::string& text) {
  macros_ += fmt::format("#define {} {}\n", name, text);
}

void Program::define(std::initializer_list<std::pair<std::string_view, int64_t>> values) {
  for (const auto& [name, value] : values) define(name, value);
}

void Program::define_mode(const Names& modes, size_t chosen) {
  for (size_t i = 0; i < modes.size(); ++i) define(modes[i], static_cast<int64_t>(i));
  define("MODE", modes.at(chosen));
}

void Program::include(std::string_view file) { add_code(std::string(shader_file(file))); }

void Program::use_matrices(bool of_bytes) {
  kernel_.matrix = true;
  kernel_.subgroup_size = task_->capabilities->subgroup_size;
  const Fragment fragment =
      (of_bytes ? task_->capabilities->byte_matrix : task_->capabilities->matrix).value_or(Fragment{});
  if (of_bytes) macros_.insert(0, "#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require\n");
  define("OF_BYTES", of_bytes ? 1 : 0);
  define("OPERAND", of_bytes ? "int8_t" : "float16_t");
  define("SUM", of_bytes ? "int" : "float");
  define("SUBGROUP", kernel_.subgroup_size);
  define("FRAGMENT_M", fragment.m);
  define("FRAGMENT_N", fragment.n);
  define("FRAGMENT_K", fragment.k);
}

void Program::add_scratch(int64_t count) {
  const Layout layout{{DType::float32, {8 * count}}, Storage::f16};  // whose array is of uvec4
  const Address address{operand_for(Operand::Role::scratch, "", layout), layout};
  define("SCRATCH(i)", fmt::format("{}[{}]", array(address, 8), subscript(address, 8, "(i)")));
}

void Program::launch(std::string_view file, int64_t groups, int64_t threads) {
  launch(file, Ints{groups}, threads);
}

void Program::launch(std::string_view file, const Ints& rounds, int64_t threads) {
  for (const int64_t groups : rounds) {
    kernel_.rounds.push_back({static_cast<uint32_t>(groups),
                              static_cast<uint32_t>(ceil_div(groups, task_->capabilities->max_groups))});
  }
  define({{"THREADS", threads},
          {"ROUNDS", std::ssize(rounds)},
          {"GROUPS", rounds[0]},
          {"BACKWARDS", task_->backwards},
          {"GRID_WIDTH", kernel_.rounds[0].grid()[0]}});
  include(file);
  define_alarms();
  include("main.comp");
  // A float's remainder is a long division, with a turn for every eight powers of two.
  const auto divides = [&](const Node& node) {
    return node.op == "mod" && is_float(graph().type_of(node.outputs[0]).dtype);
  };
  kernel_.read_trips *=
      1 + 32 * static_cast<double>(std::count_if(task_->nodes.begin(), task_->nodes.end(), divides));
  kernel_.name = kernel_name(*task_);
  address_large_operands();
  kernel_.head = head();
  kernel_.body = std::move(code_);
}

void Program::address_large_operands() {
  const Capabilities& can = *task_->capabilities;
  for (size_t i = 0; i < kernel_.operands.size(); ++i) {
    Operand& operand = kernel_.operands[i];
    operand.is_unbound = operand.bytes() > can.max_buffer_bytes && operand.bytes() <= can.max_addressed_bytes;
    if (operand.is_unbound && std::ranges::count(kernel_.addressed, i) == 0) kernel_.addressed.push_back(i);
  }
}

std::string Program::head() const {
  const Capabilities& can = *task_->capabilities;
  const bool has_halves =
      can.half_rounding == HalfRounding::by_type && (macros_ + code_).find("pack_half4") != std::string::npos;
  std::string text = fmt::format(
      "#version 450\n// {}\n\n#define PRESERVE_NAN {:d}\n#define ROUNDS_HALVES {:d}\n#define HAS_HALVES "
      "{:d}\n{}",
      kernel_.name, can.preserves_nan, can.half_rounding == HalfRounding::by_packing, has_halves,
      shader_file("head.comp"));
  if (has_halves) text += shader_file("head_halves.comp");
  if (kernel_.matrix) text += shader_file("head_matrix.comp");
  if (!kernel_.addressed.empty()) text += shader_file("head_addresses.comp");
  return text + "\n" + macros_ + "\n";
}

// The layers of a quantized model differ in little but their scales.
std::string Program::scalar(const std::string& name, double value) {
  const auto single = static_cast<float>(value);
  if ((single != 0 && !std::isnormal(single)) ||
      std::ranges::count(task_->nodes, "round_div", &Node::op) == 0)
    return float_literal(value);
  const auto number = std::ranges::find(kernel_.scalars, name, &Scalar::name) - kernel_.scalars.begin();
  if (number == std::ssize(kernel_.scalars)) kernel_.scalars.push_back({name, single});
  return fmt::format("${}$", number);
}

std::string Program::narrowing(const std::string& value) {
  const std::optional<float> limit = task_->facts->half_limit(value);
  if (!limit) return "pack_half4";
  const size_t number = std::ranges::find(kernel_.watched, value) - kernel_.watched.begin();
  if (number == kernel_.watched.size()) {
    kernel_.watched.push_back(value);
    alarm_tests_.push_back(fmt::format("has_overflow(excess{}, {})", number, float_literal(*limit)));
    add_code(
        fmt::format("uint excess{0} = ~0u;\nuvec2 narrow{0}(vec4 x) {{\n  excess{0} = "
                    "least_excess(excess{0}, x, {1});\n  return pack_half4(x);\n}}\n",
                    number, float_literal(*limit)));
  }
  return fmt::format("narrow{}", number);
}

void Program::define_alarms() {
  define("WATCHES", static_cast<int64_t>(kernel_.watched.size()));
  if (kernel_.watched.empty()) return;
  const Layout layout{{DType::int32, {std::ssize(kernel_.watched)}}, Storage::i32};
  const Address alarms{operand_for(Operand::Role::alarms, "", layout), layout};
  std::string lines;
  for (size_t i = 0; i < alarm_tests_.size(); ++i)
    lines += fmt::format("  if ({}) {}[{}] = 1;\n", alarm_tests_[i], array(alarms, 1),
                         subscript(alarms, 1, std::to_string(i)));
  add_code("void report_overflows() {\n" + lines + "}\n");
}

size_t Program::operand_for(Operand::Role role, const std::string& value, const Layout& layout) {
  constexpr std::array kPrefixes{"input", "output", "constants", "weights", "alarms", "scratch"};
  size_t of_role = 0;
  for (size_t i = 0; i < kernel_.operands.size(); ++i) {
    if (kernel_.operands[i].role != role) continue;
    if (role != Operand::Role::output && kernel_.operands[i].value == value) return i;
    ++of_role;
  }
  const std::string number =
      role == Operand::Role::constants || role == Operand::Role::alarms ? "" : std::to_string(of_role);
  kernel_.operands.push_back({role, kPrefixes.at(static_cast<size_t>(role)) + number, value, layout});
  return kernel_.operands.size() - 1;
}

Address Program::add_constant(const Layout& layout, const WeightId& id,
                              std::function<void(std::span<std::byte>)> fill) {
  using enum Operand::Role;
  const bool apart = layout.bytes() >= kLeastWeightBytes &&
                     std::ranges::count(kernel_.operands, weights, &Operand::role) < ptrdiff_t{kMostWeights};
  Address address{apart ? operand_for(weights, id.text(), {}) : operand_for(constants, "", {}), layout};
  Weight& all = kernel_.operands[address.operand].weight;
  if (!apart || all.bytes == 0) address.start = append(all, {id, layout.bytes(), std::move(fill)});
  return address;
}

Address Program::add_table(const Tensor& table, const Position& position) {
  return add_table(table, digest_of(table), word_storage(table.dtype()), position);
}

Address Program::add_table(const Tensor& table, const Digest& digest, Storage storage,
                           const Position& position) {
  const Layout layout = constant_layout(table.type(), storage, position);
  const WeightId id =
      WeightId{digest}.then(fmt::format("as {} along {} by {}", name_of(stored_type(layout.storage)),
                                        layout.axis.value_or(kMaxRank), layout.block));
  const auto fill = [table, layout](std::span<std::byte> memory) { pack(table, layout, memory); };
  return located(add_constant(layout, id, fill), position);
}

Address Program::address(const std::string& value, const Position& position) {
  if (const Tensor* constant = graph().constant(value)) {
    if (!constants_.contains(value))
      constants_[value] = add_table(
          *constant, task_->facts->digests.at(value),
          task_->facts->half_tables.contains(value) ? Storage::f16 : word_storage(constant->dtype()),
          position);
    return located(constants_[value], position);
  }
  const Layout& layout = task_->inputs.at(value);
  return located({operand_for(Operand::Role::input, value, layout), layout}, position);
}

Address Program::add_output(const Result& result, const Layout& layout, const Position& position) {
  Address address{operand_for(Operand::Role::output, result.name, layout), layout};
  kernel_.operands[address.operand].for_host = result.dense;
  // The kernel's own coordinates are the stored ones.
  address.layout.type.shape = layout.stored_shape();
  address.layout.rearrangements.clear();
  return located(address, position);
}

std::string Program::array(const Address& address, int64_t width) {
  Operand& operand = kernel_.operands[address.operand];
  const ArrayType type = array_type(address.layout.storage, width);
  std::string name = fmt::format("{}_{}", operand.identifier, type.suffix);
  operand.arrays[name] = type.glsl;
  return name;
}

std::string Program::item_at(const Address& address, int64_t width, const Index& item) {
  constexpr size_t kMostAddressed = 8;
  std::vector<size_t>& addressed = kernel_.addressed;
  const size_t slot = std::ranges::find(addressed, address.operand) - addressed.begin();
  if (!by_address_ || slot == kMostAddressed)
    return fmt::format("{}[{}]", array(address, width), subscript(address, width, item.glsl()));
  if (slot == addressed.size()) addressed.push_back(address.operand);
  const ArrayType type = array_type(address.layout.storage, width);
  // The compiler keeps a subscript apart from the address, and a constant one becomes part of the
  // instruction.
  const Index whole = item + static_cast<int64_t>(address.start) / type.bytes;
  const Index fixed = whole.unrolled_part();
  const bool is_output = kernel_.operands[address.operand].role == Operand::Role::output;
  return fmt::format("{}_{}(addresses[{}]{}).items[{}]", is_output ? "To" : "At", type.glsl, slot,
                     ((whole - fixed) * type.bytes).wide_terms(), fixed.glsl());
}

std::string Program::subscript(const Address& address, int64_t width, const std::string& item) const {
  const int64_t bytes = array_type(address.layout.storage, width).bytes;
  const std::string start = address.start == 0 ? "" : fmt::format("{}u + ", address.start / bytes);
  return fmt::format("{}_at({}) + {}{}", kernel_.operands[address.operand].identifier, 16 / bytes, start,
                     item);
}

}  // namespace vkfuse
