#include "answers.hpp"
#include "commands.hpp"
#include "formats/reading.hpp"
#include "results_file.hpp"
#include "run_many.hpp"
#include "run_report.hpp"
#include "session/binding.hpp"

namespace vkfuse::app {
namespace {

void check_run_flags(const Arguments& arguments) {
  if (arguments.output_dir.empty() && (arguments.png || arguments.stack))
    fail(ErrorKind::usage, "{} needs --output-dir", arguments.png ? "--png" : "--stack");
  if (arguments.stack && arguments.inputs.empty()) fail(ErrorKind::usage, "--stack needs --input");
  if (arguments.batch > 1 && (arguments.options.has("carry") || arguments.options.has("carry-first")))
    fail(ErrorKind::usage, "each run waits for the last one's state, so leave out --batch");
  if (arguments.png && arguments.stack) fail(ErrorKind::usage, "--stack draws no pictures; leave out --png");
  const std::string kind = extension_of(arguments.results);
  if (!arguments.results.empty() && kind != ".csv" && kind != ".jsonl")
    fail(ErrorKind::usage, "--results takes a .csv or a .jsonl file, not {}", arguments.results);
}

int run_once(const Arguments& arguments, const Target& target, ModelFile opened,
             const std::vector<NamedFile>& files, Interval loading, Console& console) {
  Model model = read_inputs(arguments, std::move(opened), files, Purpose::run, console);
  loading.stop();
  const SourceFiles sources(model.files);
  sources.protect(arguments.trace);
  sources.protect(arguments.results);
  if (!arguments.output_dir.empty())
    protect_from_answers(sources, model.graph.outputs, arguments.output_dir, arguments.png || model.picture);
  Session session(target, std::move(model.graph), arguments.options);
  prepare_session(arguments, session, model, console);
  TimedRuns runs(arguments);
  const Tensors outputs = naming_model(arguments.model, [&] { return runs.run(session, model.inputs); });
  const Answers answers(arguments, session);
  announce_model(arguments, target, runs.work(), console);
  Outcome outcome{.input = files.empty() ? "" : files[0].path,
                  .answers = answers.read(outputs, "", console),
                  .picture = model.picture,
                  .wall_ms = runs.last_run().ms()};
  {
    const auto hold = console.interrupts().hold();
    if (!arguments.output_dir.empty())
      answers.write(outcome.answers, arguments.output_dir, model.picture.has_value());
    if (!arguments.results.empty()) ResultsFile(arguments.results, model.picture.has_value()).add(outcome);
  }
  if (!arguments.json) print_answers(outcome.answers, console);
  Json::Fields report = finish_report(arguments, target, runs, {loading, &session, model.random}, console);
  report.emplace_back("outputs", outputs_json(outcome.answers));
  if (model.picture) report.emplace_back("picture", picture_json(*model.picture));
  if (arguments.json) console.json(report);
  return kDone;
}

}  // namespace

int run_command(const Arguments& arguments, Console& console) {
  check_run_flags(arguments);
  const Target target(arguments.options);
  const Interval loading;
  ModelFile opened = open_model(arguments, console);
  opened.files.emplace_back(arguments.labels);
  std::vector<NamedFile> files = input_files(arguments, opened, console);
  const std::optional<FileSet> set = FileSet::take(files, arguments, console);
  return set ? run_many(arguments, target, std::move(opened), files, *set, loading, console)
             : run_once(arguments, target, std::move(opened), files, loading, console);
}

}  // namespace vkfuse::app
