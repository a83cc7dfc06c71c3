#include "compiler/compile.hpp"

#include "base/error.hpp"
#include "base/os/disk_cache.hpp"
#include "base/text.hpp"
#include "compiler/tuning_file.hpp"

namespace vkfuse {
namespace {

std::vector<Transfer> transfers_of(const std::vector<Placed>& values) {
  std::vector<Transfer> transfers;
  transfers.reserve(values.size());
  for (const Placed& value : values) transfers.push_back({{value.name, value.layout.type}, value.region});
  return transfers;
}

}  // namespace

Precision precision_of(const Options& options) {
  return options.text("precision") == "fp16" ? Precision::fp16 : Precision::fp32;
}

PassOptions pass_options(const Options& options) {
  return {.fuse = !options.has("no-fuse"), .disabled = options.list("disable-pass")};
}

std::filesystem::path cache_dir_of(const Options& options) {
  if (options.has("no-cache")) return {};
  return options.has("cache-dir") ? std::filesystem::path(options.text("cache-dir")) : default_cache_dir();
}

Capabilities limited(Capabilities offered, const Options& options) {
  if (options.has("no-matrix")) offered.matrix.reset();
  return options.has("limits") ? Capabilities{.max_accesses = offered.max_accesses, .faulty = offered.faulty}
                               : offered;
}

Planning planning_for(const Options& options, const std::filesystem::path& cached_tuning) {
  Planning planning{.options = {.precision = precision_of(options), .fuse = !options.has("no-fuse")}};
  const std::string named = options.text("tuning");
  if (named == "none" || (named.empty() && cached_tuning.empty())) return planning;
  planning.tuning_file = named.empty() ? cached_tuning : std::filesystem::path(named);
  planning.options.choices = planning.tuned =
      named.empty() ? read_cached_tuning(cached_tuning) : read_tuning(named).choices;
  return planning;
}

void check_placement(const Plan& plan, const Options& options) {
  if (!options.has("require-gpu") || plan.cpu_node_count() == 0) return;
  unsupported("the GPU is required, but these would run on the CPU:\n  {}",
              join(describe_cpu_nodes(plan), "\n  "));
}

Executable assemble(const Graph& graph, const Plan& plan, std::vector<Module> modules) {
  Executable executable{.buffers = plan.buffers, .shaders = std::move(modules)};
  const auto carry_if_known = [&](const std::string& value) {
    if (const Tensor* constant = graph.constant(value)) {
      executable.constants.emplace(value, *constant);
    } else if (graph.type_of(value).count() == 0) {
      executable.constants.emplace(value, graph.type_of(value));
    }
  };
  for (const Input& input : graph.inputs)
    executable.inputs.push_back({input.name, graph.type_of(input.name)});
  for (const std::string& output : graph.outputs) {
    executable.outputs.push_back({output, graph.type_of(output)});
    carry_if_known(output);
    executable.host_reads.insert(output);
  }
  for (const Stage& stage : plan.stages) {
    executable.submissions.push_back({transfers_of(stage.uploads),
                                      {stage.steps.begin(), stage.steps.end()},
                                      transfers_of(stage.downloads),
                                      stage.alarms,
                                      stage.checks});
    for (const IndexCheck& check : stage.checks) {
      carry_if_known(check.value);
      executable.host_reads.insert(check.value);
    }
    for (const CpuNode& cpu : stage.cpu_nodes)
      executable.host_reads.insert(cpu.node.inputs.begin(), cpu.node.inputs.end());
  }
  return executable;
}

}  // namespace vkfuse
