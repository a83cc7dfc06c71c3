#include "base/text.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "model.hpp"
#include "placement.hpp"
#include "reports/devices.hpp"

namespace vkfuse::app {
namespace {

struct BuiltPipeline {
  std::string name;
  std::string variant;
  bool is_matrix = false;
  vulkan::Statistics statistics;
};

std::vector<BuiltPipeline> pipelines_of(const Session& session) {
  std::vector<BuiltPipeline> pipelines;
  std::set<std::string_view> sources;
  for (const std::shared_ptr<CompiledModel>& model : session.compiled()) {
    for (const Step* step : model->plan().steps()) {
      const Shader& shader = model->plan().shaders[step->shader];
      if (sources.insert(shader.source).second)
        pipelines.push_back(
            {shader.name, step->variant.name, shader.matrix, model->runner().statistics()[step->shader]});
    }
  }
  return pipelines;
}

void print_pipelines(const std::vector<BuiltPipeline>& pipelines, Console& console) {
  const auto shown = [](std::optional<uint64_t> count) { return count ? std::to_string(*count) : "-"; };
  std::vector<Row> rows{{"kernel", "variant", "registers", "spills"}};
  for (const BuiltPipeline& pipeline : pipelines)
    rows.push_back({pipeline.name, pipeline.variant, shown(pipeline.statistics.registers),
                    shown(pipeline.statistics.spills)});
  console.table(rows, "llrr");
}

Json pipelines_json(const std::vector<BuiltPipeline>& pipelines) {
  std::vector<Json> listed;
  listed.reserve(pipelines.size());
  for (const auto& [name, variant, is_matrix, statistics] : pipelines)
    listed.push_back(Json::object({{"name", name},
                                   {"variant", variant},
                                   {"matrix", is_matrix},
                                   {"registers", statistics.registers},
                                   {"spills", statistics.spills}}));
  return listed;
}

}  // namespace

int compile_command(const Arguments& arguments, Console& console) {
  const Target target(arguments.options, Duty::compile);
  if (target.is_cpu())
    fail(ErrorKind::usage, "the reference interpreter has nothing to compile; name a Vulkan device");
  ModelFile opened = open_model(arguments, console);
  const std::vector<NamedFile> files = input_files(arguments, opened, console);
  Model model = read_inputs(arguments, std::move(opened), files, Purpose::run, console);
  Session session(target, std::move(model.graph), arguments.options);
  prepare_session(arguments, session, model, console);
  if (session.is_scripted()) naming_model(arguments.model, [&] { session.run(model.inputs); });
  announce_device(arguments, target, console);

  const std::vector<BuiltPipeline> pipelines = pipelines_of(session);
  Work work;
  for (const std::shared_ptr<CompiledModel>& part : session.compiled()) work.parts.push_back({part});
  // A run uses every stage of a script, but only one of a range's compilations.
  if (!session.is_scripted() && !work.parts.empty())
    work.parts = {std::ranges::max(work.parts, {},
                                   [](const Work::Part& part) { return part.model->plan().live_bytes; })};
  if (arguments.json) {
    Json::Fields report{{"device", device_json(target)},
                        {"precision", name_of(precision_of(arguments.options))},
                        {"compilations", session.compilations()}};
    add_plan_fields(report, work.plan(), nullptr);
    report.emplace_back("pipelines", pipelines_json(pipelines));
    console.json(report);
    return kDone;
  }
  if (arguments.stats) print_pipelines(pipelines, console);
  console.line("built {} for {}: {}", count_of(pipelines.size(), "pipeline"), describe_device(target),
               summarize(work.plan()));
  return kDone;
}

}  // namespace vkfuse::app
