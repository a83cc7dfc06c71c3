#include "commands.hpp"
#include "model.hpp"
#include "placement.hpp"

namespace vkfuse::app {
namespace {

struct Optimized {
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  std::vector<PassReport> passes;
  Placement placement;
  Names files;
};

void print_pass(const PassReport& pass, bool explain, Console& console) {
  constexpr size_t kExamples = 3;
  const bool explains = explain && !pass.refusals.empty();
  if (pass.changes.empty() && pass.nodes_before == pass.nodes_after && !explains) return;
  console.line("{}: {}, {} -> {}", pass.name, count_of(pass.changes.size(), "change"), pass.nodes_before,
               count_of(pass.nodes_after, "node"));
  const size_t shown = explain ? pass.changes.size() : std::min(pass.changes.size(), kExamples);
  for (size_t i = 0; i < shown; ++i) console.line("  {}", pass.changes[i]);
  if (shown < pass.changes.size())
    console.line("  and {} more, which --explain lists", pass.changes.size() - shown);
  if (!explain) return;
  for (const PassRefusal& refusal : pass.refusals) console.line("  left alone: {}", refusal.text);
}

void print(const Optimized& result, bool explain, Console& console) {
  for (const PassReport& pass : result.passes) print_pass(pass, explain, console);
  console.line("{} -> {}", result.nodes_before, count_of(result.nodes_after, "node"));
  console.line("on {}: {}", result.placement.profile, summarize(result.placement.plan));
  if (explain) {
    for (const std::string& node : describe_cpu_nodes(result.placement.plan))
      console.line("  on the CPU: {}", node);
  }
  for (const std::string& file : result.files) console.line("wrote {}", file);
}

Json::Fields to_fields(const Optimized& result) {
  std::vector<Json> passes;
  for (const PassReport& pass : result.passes) {
    Names refusals;
    for (const PassRefusal& refusal : pass.refusals) refusals.push_back(refusal.text);
    passes.push_back(Json::object({{"name", pass.name},
                                   {"nodes_before", pass.nodes_before},
                                   {"nodes_after", pass.nodes_after},
                                   {"changes", pass.changes},
                                   {"refusals", refusals}}));
  }
  Json::Fields fields{{"files", result.files},
                      {"nodes_before", result.nodes_before},
                      {"nodes_after", result.nodes_after},
                      {"passes", passes},
                      {"profile", result.placement.profile},
                      {"cpu_reasons", describe_cpu_nodes(result.placement.plan)}};
  add_plan_fields(fields, result.placement.plan);
  return fields;
}

}  // namespace

int optimize_command(const Arguments& arguments, Console& console) {
  std::optional<Target> target;
  if (arguments.options.has("device")) target.emplace(arguments.options);
  Model model = load_model(arguments, Purpose::inspect, console);
  Optimized result{.nodes_before = model.graph.nodes.size()};
  naming_model(arguments.model, [&] {
    result.passes = optimize(model.graph, pass_options(arguments.options));
    result.placement = place(arguments, model.graph, target ? &*target : nullptr);
  });
  result.nodes_after = model.graph.nodes.size();

  std::filesystem::path path = arguments.output;
  if (path.empty()) path = std::filesystem::path(arguments.model).replace_extension(".opt.json");
  {
    const auto hold = console.interrupts().hold();
    for (const auto& file : write_model(model.graph, path, model.files))
      result.files.push_back(file.string());
  }
  if (arguments.json) {
    console.json(to_fields(result));
  } else {
    print(result, arguments.explain, console);
  }
  return kDone;
}

}  // namespace vkfuse::app
