#include "script/script.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "base/error.hpp"
#include "base/interruption.hpp"
#include "base/text.hpp"
#include "graph/branches.hpp"
#include "graph/builder.hpp"
#include "reference/evaluate.hpp"

namespace vkfuse {
namespace {

const Tensor& only_element(const HostValue& value, std::string_view what) {
  if (value.tensor().count() != 1)
    invalid("its {} is {}, not one value", what, to_string(value.tensor().type()));
  return value.tensor();
}

}  // namespace

Script::Script(const Graph& graph, StageMaker make_stage, Settings settings)
    : graph_(&graph),
      outline_(graph),
      make_stage_(std::move(make_stage)),
      settings_(settings),
      has_run_(outline_.nodes().size()) {}

std::vector<Tensor> Script::run(const Tensors& inputs) {
  inputs_ = &inputs;
  elapsed_ = {};
  generators_.clear();
  for (const Input& input : graph_->inputs) {
    const auto given = inputs.find(input.name);
    values_[input.name] = given != inputs.end() ? given->second : graph_->constants.at(input.default_value);
  }
  run_region(0);
  std::vector<Tensor> results;
  for (const HostValue& value : values_of(outline_.regions()[0].results))
    results.push_back(
        within(fmt::format("output '{}'", graph_->outputs[results.size()]), [&] { return value.tensor(); }));
  return results;
}

std::vector<const Node*> Script::host_nodes() const {
  std::vector<const Node*> nodes;
  for (size_t i = 0; i < has_run_.size(); ++i) {
    const Node& node = outline_.nodes()[i];
    const bool only_hands_on = is_among(node.op, {"if", "loop_end"}) || node.op.starts_with("sequence_") ||
                               node.op.starts_with("optional");
    if (has_run_[i] && outline_.reads_data(i) && !only_hands_on) nodes.push_back(&node);
  }
  return nodes;
}

const HostValue& Script::value_of(const std::string& name) {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : values_[name] = graph_->constants.at(name);
}

std::vector<HostValue> Script::values_of(const Names& names) {
  std::vector<HostValue> values;
  values.reserve(names.size());
  for (const std::string& name : names) values.push_back(value_of(name));
  return values;
}

void Script::set(const Names& names, std::vector<HostValue> values) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) values_[names[i]] = std::move(values.at(i));
  }
}

void Script::run_region(size_t region) {
  for (const ScriptStage& stage : outline_.regions()[region].stages) {
    if (stage.on_device) {
      run_on_device(stage);
    } else {
      for (const size_t index : stage.nodes) run_on_host(index);
    }
  }
}

// What other stages give it may have any shape.
Graph Script::graph_of(const ScriptStage& stage) {
  Graph graph{.name = graph_->name, .outputs = stage.results, .ranges = graph_->ranges};
  const auto bring = [&](const std::string& name) {
    if (const Tensor* constant = graph_->constant(name)) graph.constants.emplace(name, *constant);
  };
  for (const std::string& name : stage.reads) {
    const auto declared = std::ranges::find(graph_->inputs, name, &Input::name);
    Input& input = graph.inputs.emplace_back(
        declared != graph_->inputs.end()
            ? *declared
            : Input{.name = name, .dtype = value_of(name).tensor().dtype(), .has_rank = false});
    input.is_carried = false;
    bring(input.default_value);
  }
  for (const size_t index : stage.nodes)
    std::ranges::for_each(graph.nodes.emplace_back(outline_.nodes()[index]).inputs, bring);
  return graph;
}

void Script::run_on_device(const ScriptStage& stage) {
  if (stage.results.empty()) return;
  StageRunner& runner = runners_[&stage];
  if (!runner) runner = make_stage_(graph_of(stage));
  Tensors given;
  for (const std::string& name : stage.reads) {
    const bool has_default =
        !inputs_->contains(name) && std::ranges::count(graph_->inputs, name, &Input::name) > 0;
    if (!has_default) given.emplace(name, within(name, [&] { return value_of(name).tensor(); }));
  }
  for (auto& [name, result] : runner(given)) values_[name] = std::move(result);
}

void Script::run_on_host(size_t index) {
  if (has_run_[index] && outline_.is_constant(index)) return;
  const Node& node = outline_.nodes()[index];
  if (node.op == "if") {
    const Tensor condition =
        within(describe(node), [&] { return only_element(value_of(node.inputs[0]), "condition"); });
    run_region(outline_.inner(index) + (condition.get_double(0) != 0 ? 0 : 1));
    set(node.outputs, values_of(results_of_branch(node, condition)));
  } else {
    set(node.outputs, node.op == "loop_end" ? run_loop(index) : compute(index));
  }
  has_run_[index] = true;
}

std::vector<HostValue> Script::run_loop(size_t end) {
  const std::string place = describe(outline_.nodes()[end]);
  const ScriptRegion& body = outline_.regions()[outline_.inner(end)];
  const Node& begin = outline_.nodes()[body.begin.value_or(0)];
  // The condition, and then the values.
  std::vector<HostValue> state = values_of({begin.inputs.begin() + 1, begin.inputs.end()});
  const int64_t trips =
      within(place, [&] { return only_element(value_of(begin.inputs[0]), "count of trips").get_int(0); });
  for (int64_t trip = 0; trip < trips; ++trip) {
    state[0] = within(place, [&] { return only_element(state[0], "condition").reshaped({}); });
    if (state[0].tensor().get_double(0) == 0) break;
    allow_interruption();
    if (elapsed_.stop().ms() > 1000 * settings_.timeout_seconds)
      invalid("{}: it has not ended after {} trips, and the timeout is {} s", place, trip,
              settings_.timeout_seconds);
    state.insert(state.begin(), Tensor::list({trip}).reshaped({}));
    set(begin.outputs, std::move(state));
    run_region(outline_.inner(end));
    state = values_of(body.results);
  }
  return {state.begin() + 1, state.end()};
}

std::vector<HostValue> Script::compute(size_t index) {
  const Node& node = outline_.nodes()[index];
  std::vector<const HostValue*> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? nullptr : &value_of(name));
  std::vector<const Tensor*> tensors;
  std::vector<const TensorType*> types;
  try {
    if (node.op == "random") return {draw(index, inputs[0]->tensor())};
    if (has_trait(node, trait::kOnHost)) return evaluate_on_host(node, inputs);
    for (const HostValue* input : inputs)
      types.push_back(tensors.emplace_back(input ? &input->tensor() : nullptr) ? &input->tensor().type()
                                                                               : nullptr);
  } catch (const Error& error) {
    throw error.within(describe(node));
  }
  const std::vector<Tensor> results =
      reference::evaluate({node, std::move(types), std::move(tensors)}, kLargestHostBytes);
  return {results.begin(), results.end()};
}

// The same on every machine, which the standard library's distributions are not.
Tensor Script::draw(size_t index, const Tensor& shape) {
  const Node& node = outline_.nodes()[index];
  const TensorType type{DType::float32, shape.to_ints()};
  check_host_bytes(type.bytes());
  std::seed_seq seeds{settings_.seed, runs_,
                      node.has_attr("seed")
                          ? std::bit_cast<uint32_t>(static_cast<float>(node.float_attr("seed", 0)))
                          : static_cast<uint32_t>(stable_hash(node.outputs[0]))};
  std::mt19937& generator = generators_.try_emplace(index, seeds).first->second;
  const auto uniform = [&] { return (static_cast<float>(generator() >> 9U) + 0.5F) * 0x1p-23F; };
  const bool is_normal = choice_of(node, "distribution") == "normal";
  Tensor drawn(type);
  const std::span<float> values = drawn.writable_values<float>();
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = uniform();
    if (!is_normal) continue;
    const float radius = std::sqrt(-2 * std::log(values[i]));
    const float angle = 2 * std::numbers::pi_v<float> * uniform();
    values[i] = radius * std::cos(angle);
    if (++i < values.size()) values[i] = radius * std::sin(angle);
  }
  return drawn;
}

}  // namespace vkfuse
