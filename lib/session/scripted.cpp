#include "session/scripted.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "compiler/compile.hpp"
#include "formats/tensor_file.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"

namespace vkfuse {

Scripted::Scripted(const Target& target, const Graph& graph, const Options& options)
    : target_(&target),
      graph_(&graph),
      options_(&options),
      script_(graph,
              [this, &target](Graph part) -> Script::StageRunner {
                Stage& stage = stages_.emplace_back(
                    Stage{std::make_unique<Session>(target, std::move(part), *options_, Staging::whole)});
                return [this, &stage](const Tensors& inputs) { return run_stage(stage, inputs); };
              },
              {static_cast<uint32_t>(options.number("seed", 0)), options.number("timeout", HUGE_VAL)}) {}

Tensors Scripted::run_stage(Stage& stage, const Tensors& inputs) {
  if (!target_->runs()) {
    // Only its results tell what the later stages are.
    stage.session->prepare(inputs);
    Graph graph = stage.session->graph();
    const Tensors values = bind_inputs(graph, inputs);
    return interpret(graph, values);
  }
  Tensors outputs = stage.session->run(inputs);
  stage.given = inputs;
  if (const std::optional<double> ms = stage.session->gpu_ms()) gpu_ms_ = gpu_ms_.value_or(0) + *ms;
  return outputs;
}

Tensors Scripted::run(const Tensors& inputs, Advance advance) {
  for (const Input& input : graph_->inputs) {
    const auto given = inputs.find(input.name);
    if (given != inputs.end() &&
        (given->second.dtype() != input.dtype || !allows(input, given->second.shape())))
      invalid("input '{}' is {}, so it cannot be {}", input.name, declared_type(input),
              to_string(given->second.type()));
  }
  require_values(*graph_, inputs);
  for (Stage& stage : stages_) stage.given.reset();
  gpu_ms_.reset();
  const std::vector<Tensor> results = script_.run(inputs);
  if (options_->has("require-gpu")) check_placement({.stages = {{.cpu_nodes = host_nodes()}}}, *options_);
  if (advance == Advance::yes) script_.advance();
  Tensors outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs.emplace(graph_->outputs[i], results[i]);
  return outputs;
}

std::vector<CpuNode> Scripted::host_nodes() const {
  std::vector<CpuNode> nodes;
  for (const Node* node : script_.host_nodes())
    nodes.push_back({*node, node->op == "random" ? "the host draws random numbers"
                                                 : "the data decides its size, or that of an operand"});
  return nodes;
}

Work Scripted::work() const {
  Work all{.host_nodes = host_nodes()};
  for (const Stage& stage : stages_) {
    if (stage.given) all.parts.push_back(stage.session->work(*stage.given).parts.at(0));
  }
  return all;
}

size_t Scripted::compilations() const {
  size_t count = 0;
  for (const Stage& stage : stages_) count += stage.session->compilations();
  return count;
}

}  // namespace vkfuse
