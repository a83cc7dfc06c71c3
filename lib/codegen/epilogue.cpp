#include "codegen/epilogue.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "codegen/expression.hpp"
#include "graph/geometry.hpp"

namespace vkfuse {
namespace {

// A value that the kernel holds in registers.
struct Held {
  std::string code;
  Position position;
  std::vector<Rearrangement> back;  // to the site's coordinates
};

// The lanes that hold an element of the value.
Guards real_lanes(const Site& site, const Shape& shape) {
  if (!site.lane_axis) return {{Index::lane(), 1}};
  return {{site.position[*site.lane_axis], shape[*site.lane_axis]}};
}

void store_lanes(Function& function, const Address& address, const std::string& value, const Guards& real) {
  Program& program = function.program();
  const std::optional<std::string> of_all = uniform_condition(real);
  if (of_all) function.open(fmt::format("if ({})", *of_all));
  for (int64_t lane = 0; lane < 4; ++lane) {
    Guards guards = of_all ? Guards{} : real;
    for (Guard& guard : guards) guard.index = guard.index.at_lane(lane);
    const auto never = [](const Guard& g) { return g.index.is_constant() && !g.index.within(g.count); };
    if (std::any_of(guards.begin(), guards.end(), never)) continue;
    const std::string condition = uniform_condition(guards).value_or("");
    const bool is_long = address.layout.storage == Storage::i64;
    program.count_accesses(1);
    function.line(fmt::format(
        "{}{} = {};", condition == "true" ? "" : "if (" + condition + ") ",
        program.item_at(address, 1, address.offset.at_lane(lane)),
        is_long ? fmt::format("long_pair({}, {})", value, lane) : fmt::format("{}[{}]", value, lane)));
  }
  if (of_all) function.close();
}

void store_quad(Function& function, const Address& address, const Index& quad, const std::string& stored) {
  function.line(fmt::format("{} = {};", function.program().item_at(address, 4, quad), stored));
}

// Whoever writes the last quad of the axis also zeroes the rest of its block.
void store_blocked(Function& function, const Address& address, const std::string& name,
                   const std::string& value, const Guard& real) {
  const DType dtype = address.layout.type.dtype;
  const Index quad = address.offset / 4;
  const std::string zero = splat(dtype, 0);
  function.program().count_accesses(1);
  const bool halves = address.layout.storage == Storage::f16;
  const std::string kept = real.count % 4 == 0 ? value : select(dtype, lane_condition({real}), value, zero);
  const auto packed = [&](const std::string& lanes) {
    return address.layout.storage == Storage::i8
               ? fmt::format("pack_byte4({}, {})", lanes, byte_offset(dtype))
               : lanes;
  };
  store_quad(function, address, quad,
             halves ? fmt::format("{}({})", function.program().narrowing(name), kept) : packed(kept));

  const int64_t quads = ceil_div(real.count, 4);
  const int64_t padding = round_up(real.count, address.layout.block) / 4 - quads;
  if (padding == 0) return;
  function.open(fmt::format("if ({} == {}u)", (real.index / 4).glsl(), quads - 1));
  for (int64_t i = 1; i <= padding; ++i)
    store_quad(function, address, quad + i, halves ? "uvec2(0u)" : packed(zero));
  function.close();
}

void store(Function& function, const Site& site, const Result& result, const Held& held) {
  Program& program = function.program();
  const Shape& shape = program.graph().shape_of(site.value);
  const Guards real = real_lanes(site, shape);
  Layout layout{program.graph().type_of(result.name), result.storage};
  if (site.lane_axis && !result.dense && result.storage != Storage::i64) {
    layout.rearrangements = held.back;
    layout.axis = site.lane_axis;
    layout.block = block_for(shape[*site.lane_axis]);
    store_blocked(function, program.add_output(result, layout, site.position), result.name, held.code,
                  real[0]);
    return;
  }
  // Single elements are written as whole words.
  layout.storage = word_storage(layout.type.dtype);
  const Address address = program.add_output(result, layout, held.position);
  const auto start = address.offset.aligned_start(4);
  if (start && real[0].count % 4 == 0 && layout.storage != Storage::i64) {
    program.count_accesses(1);
    store_quad(function, address, *start / 4, held.code);
  } else {
    store_lanes(function, address, held.code, real);
  }
}

// A reshape or transpose renames the position and leaves the registers alone.
Held rearranged(const Node& node, const Graph& graph, Held held) {
  Rearrangement back{graph.shape_of(node.inputs[0])};
  if (node.op == "reshape") {
    held.position = reshape_position(held.position, back.shape, graph.shape_of(node.outputs[0]));
  } else {
    const Position before = held.position;
    const std::vector<size_t> permutation = permutation_of(NodeView(node, graph));
    back.permutation.resize(permutation.size());
    for (size_t axis = 0; axis < permutation.size(); ++axis) {
      held.position[axis] = before[permutation[axis]];
      back.permutation[permutation[axis]] = axis;
    }
  }
  held.back.insert(held.back.begin(), back);
  return held;
}

// Writes `fetch` and `finish` side by side.
class Epilogue {
 public:
  Epilogue(Program& program, const Site& site) : site_(site), fetch_(program), finish_(program) {}

  void write() {
    const Task& task = finish_.program().task();
    if (const std::string real = uniform_condition(site_.guards).value_or(""); real != "true")
      finish_.line(fmt::format("if (!({})) return{};", real, site_.handed_on.empty() ? "" : " vec4(0.0)"));
    held_[site_.value] = {"value", site_.position};
    for (const auto& [own, sign] : {std::pair{&site_.scale, '*'}, std::pair{&site_.bias, '+'}}) {
      if (*own) finish_.line(fmt::format("value {}= {};", sign, operand((*own)->value, (*own)->position)));
    }
    for (const Node& node : task.nodes) apply(node);
    for (const Result& result : task.results) {
      if (held_.contains(result.name)) store(finish_, site_, result, held_[result.name]);
    }
    if (!site_.handed_on.empty()) finish_.line("return " + held_.at(site_.handed_on).code + ";");
    emit();
  }

 private:
  std::string operand(const std::string& value, const Position& position) {
    if (value == site_.absorbed)
      return site_.absorbed_bias ? operand(site_.absorbed_bias->value, site_.absorbed_bias->position)
                                 : "vec4(0.0)";
    const Graph& graph = fetch_.graph();
    std::string code = fetch_.read(value, position);
    if (const Tensor* constant = graph.constant(value); constant && constant->count() == 1) return code;
    if (std::find(fetched_.begin(), fetched_.end(), code) == fetched_.end()) {
      fields_ += fmt::format(" {} field_{};", vector_type(graph.type_of(value).dtype), fetched_.size());
      fetched_.push_back(code);
    }
    return fmt::format("operands.field_{}",
                       std::find(fetched_.begin(), fetched_.end(), code) - fetched_.begin());
  }

  void apply(const Node& node) {
    const Graph& graph = finish_.graph();
    const Names inputs = data_inputs(node);
    const auto from =
        std::find_if(inputs.begin(), inputs.end(), [&](const auto& i) { return held_.contains(i); });
    const OpKind kind = schema_of(node.op).kind;
    if (from == inputs.end() || kind == OpKind::anchor) return;
    Held held = held_[*from];
    if (kind == OpKind::view) {
      held_[node.outputs[0]] = rearranged(node, graph, held);
      return;
    }
    held.position.insert(held.position.begin(), graph.shape_of(node.outputs[0]).size() - held.position.size(),
                         0);
    if (graph.shape_of(node.outputs[0]) != graph.shape_of(*from)) {
      held.back.insert(held.back.begin(), {graph.shape_of(*from)});
    }
    Names operands;
    for (const std::string& input : inputs) {
      operands.push_back(held_.contains(input)
                             ? held_[input].code
                             : operand(input, broadcast_position(held.position, graph.shape_of(input))));
    }
    const auto known = [&](const std::string& earlier) { return held_.at(earlier).code; };
    held.code = finish_.let(vector_type(graph.type_of(node.outputs[0]).dtype), node.op,
                            apply_elementwise(node, finish_.program(), operands, known));
    held_[node.outputs[0]] = held;
  }

  void emit() {
    const std::string type = "Operands" + site_.suffix;
    // GLSL has no empty struct.
    finish_.program().add_code(
        fmt::format("struct {} {{{} }};\n", type, fetched_.empty() ? " bool none;" : fields_));
    fetch_.line(fmt::format("return {}({});", type, fetched_.empty() ? "true" : join(fetched_, ", ")));
    fetch_.finish(fmt::format("{} fetch{}({})", type, site_.suffix, parameters(site_.variables)));
    finish_.finish(fmt::format(
        "{} finish{}({} value, {} operands, {})", site_.handed_on.empty() ? "void" : "vec4", site_.suffix,
        vector_type(finish_.graph().type_of(site_.value).dtype), type, parameters(site_.variables)));
  }

  const Site& site_;
  Function fetch_;
  Function finish_;
  std::map<std::string, Held> held_;
  Names fetched_;
  std::string fields_;
};

}  // namespace

Site Site::with(const std::string& variable, const Index& index) const {
  Site site = *this;
  const auto substitute = [&](Position& indices, Guards& conditions) {
    for (Index& each : indices) each = each.with(variable, index);
    for (Guard& guard : conditions) guard.index = guard.index.with(variable, index);
  };
  substitute(site.position, site.guards);
  for (std::optional<Element>* element : {&site.scale, &site.bias, &site.absorbed_bias}) {
    if (*element) substitute((*element)->position, (*element)->guards);
  }
  return site;
}

void define_epilogue(Program& program, const Site& site) { Epilogue(program, site).write(); }

EpilogueWork epilogue_work(const Task& task, const Site& site) {
  EpilogueWork work{16, 2, task.halves ? 2.0 : 4.0};
  Names held{site.value};
  const auto is_held = [&](const std::string& value) {
    return std::count(held.begin(), held.end(), value) > 0;
  };
  for (const Node& node : task.nodes) {
    if (schema_of(node.op).kind == OpKind::anchor ||
        std::none_of(node.inputs.begin(), node.inputs.end(), is_held))
      continue;
    work.instructions += has_trait(node, trait::kCheap) ? 6 : has_trait(node, trait::kCostly) ? 64 : 20;
    for (const std::string& input : data_inputs(node)) {
      if (is_held(input) || input == site.absorbed || task.graph->constant(input)) continue;
      work.instructions += 8;
      work.accesses += 1;
      work.bytes += task.halves ? 2 : 4;
    }
    held.push_back(node.outputs[0]);
  }
  return work;
}

void define_stores(Program& program, const Site& site) {
  Function function(program);
  Names values;
  for (const Result& result : program.task().results)
    values.push_back(function.read(result.name, site.position));
  for (size_t i = 0; i < values.size(); ++i)
    store(function, site, program.task().results[i], {values[i], site.position});
  function.finish(fmt::format("void finish({})", parameters(site.variables)));
}

}  // namespace vkfuse
