#include <algorithm>

#include "answers.hpp"
#include "base/files.hpp"
#include "batch.hpp"
#include "commands.hpp"
#include "formats/image.hpp"
#include "kernel_times.hpp"
#include "placement.hpp"

namespace vkfuse::app {
namespace {

// A model with its inputs, one of which may be a whole folder.
struct Job {
  Model model;
  std::optional<Batch> batch;
  std::vector<NamedFile> files;  // those of the other inputs
  bool from_image = false;
  Interval loading;
};

Job load_job(const Arguments& arguments, Console& console) {
  Job job;
  ModelFile opened = open_model(arguments);
  std::vector<NamedFile> files = input_files(arguments, opened, console);
  job.batch = Batch::find(files, console);
  if (job.batch) std::erase_if(files, [&](const NamedFile& file) { return file.name == job.batch->input(); });
  Tensors values = read_inputs(arguments, opened.graph, files, console);
  job.from_image =
      std::any_of(files.begin(), files.end(), [](const NamedFile& file) { return is_image_file(file.path); });
  if (job.batch) {
    values.emplace(job.batch->input(), job.batch->first_value(arguments, opened.graph));
    job.from_image = job.from_image || is_image_file(job.batch->files().front());
  }
  for (const NamedFile& file : files) opened.files.push_back(file.path);
  if (job.batch)
    opened.files.insert(opened.files.end(), job.batch->files().begin(), job.batch->files().end());
  opened.files.emplace_back(arguments.labels);
  job.model = bind_model(arguments, std::move(opened), std::move(values), Purpose::run, console);
  job.files = std::move(files);
  job.loading.stop();
  return job;
}

// Runs a session as --warmup and --repeat say, and keeps the times.
class Runner {
 public:
  Runner(const Arguments& arguments, Session& session)
      : session_(&session),
        warmup_(arguments.warmup.value_or(arguments.repeat > 1 ? 1 : 0)),
        repeat_(arguments.repeat) {}

  const Tensors& run(const Tensors& inputs) {
    for (; warmup_ > 0; --warmup_) session_->run(inputs, outputs_);
    for (size_t i = 0; i < repeat_; ++i) {
      last_run_ = {};
      session_->run(inputs, outputs_);
      wall_ms_.push_back(last_run_.stop().ms());
      if (const std::optional<double> ms = session_->gpu_ms()) gpu_ms_.push_back(*ms);
    }
    return outputs_;
  }

  const std::vector<double>& wall_ms() const { return wall_ms_; }
  const std::vector<double>& gpu_ms() const { return gpu_ms_; }
  const Interval& last_run() const { return last_run_; }

 private:
  Session* session_;
  size_t warmup_;
  size_t repeat_;
  Tensors outputs_;
  std::vector<double> wall_ms_;
  std::vector<double> gpu_ms_;
  Interval last_run_;
};

// Returns the report's "outputs", or for a folder its "results".
Json::Fields::value_type run_job(const Arguments& arguments, Job& job, const Graph& graph,
                                 const Answers& answers, Runner& runner, Console& console) {
  const auto run = [&]() -> const Tensors& {
    return *naming_model(arguments.model, [&] { return &runner.run(job.model.inputs); });
  };
  if (!job.batch) return {"outputs", answers.deliver(run(), "", console)};
  const auto handle = [&](const std::string& path, const Tensor& value, const std::string& subfolder) {
    job.model.inputs[job.batch->input()] = value;
    const Tensors& outputs = run();
    if (!arguments.json) console.line("== {}", path);
    return answers.deliver(outputs, subfolder, console);
  };
  return {"results", job.batch->for_each(arguments, graph, console, handle)};
}

Json spread_json(const std::vector<double>& ms) {
  if (ms.empty()) return {};
  return Json::object({{"median", median(ms)}, {"min", quantile(ms, 0)}, {"p95", quantile(ms, 0.95)}});
}

// Neighbours of one name count as one.
std::vector<std::pair<std::string, double>> totals_of(const std::vector<Phase>& phases) {
  std::vector<std::pair<std::string, double>> totals;
  for (const Phase& phase : phases) {
    if (totals.empty() || totals.back().first != phase.name) totals.emplace_back(phase.name, 0);
    totals.back().second += phase.interval.ms();
  }
  return totals;
}

Json timings_json(const std::vector<Phase>& start_up, const Runner& runner) {
  Json::Fields fields;
  for (const auto& [name, ms] : totals_of(start_up)) fields.emplace_back(name, ms);
  fields.emplace_back("gpu", spread_json(runner.gpu_ms()));
  fields.emplace_back("wall", spread_json(runner.wall_ms()));
  return Json::object(fields);
}

std::string spread_text(const std::vector<double>& ms) {
  if (ms.size() == 1) return fmt::format("{:.3f} ms", ms.front());
  return fmt::format("median {:.3f} ms, min {:.3f}, p95 {:.3f} over {} runs", median(ms), quantile(ms, 0),
                     quantile(ms, 0.95), ms.size());
}

void print_summary(const Target& target, const CompiledModel& compiled, const std::vector<Phase>& start_up,
                   const Runner& runner, Console& console) {
  std::vector<Row> rows{{"device", describe_device(target)}};
  if (target.gpu())
    rows.push_back(
        {"plan", fmt::format("{}, {}", name_of(compiled.plan().precision), summarize(compiled.plan()))});
  if (compiled.tuning_file()) rows.push_back({"tuning", compiled.tuning_file()->string()});
  Names phases;
  for (const auto& [name, ms] : totals_of(start_up)) phases.push_back(fmt::format("{} {:.1f} ms", name, ms));
  rows.push_back({"start-up", abridge(phases, phases.size())});
  if (!runner.gpu_ms().empty()) rows.push_back({"gpu", spread_text(runner.gpu_ms())});
  if (!runner.wall_ms().empty()) rows.push_back({"wall", spread_text(runner.wall_ms())});
  console.write("\n");
  console.table(rows, "ll");
}

}  // namespace

int run_command(const Arguments& arguments, Console& console) {
  const Target target(arguments.target);
  Job job = load_job(arguments, console);
  protect_sources(job.model.files, arguments.trace);
  const Answers answers(arguments, job.model.graph, job.from_image);
  if (!job.batch) answers.protect(job.files);
  CompiledModel compiled = naming_model(
      arguments.model, [&] { return CompiledModel(std::move(job.model.graph), target, arguments.compile); });
  const Plan& plan = compiled.plan();
  announce_device(arguments, target, console);
  if (target.gpu()) warn_of_cpu_nodes(plan, console);
  if (const std::string& tuning = arguments.compile.tuning;
      !tuning.empty() && tuning != "none" && !compiled.tuning_file()) {
    console.warn(tuning + " is not used: it was made for another model, shape, precision or release");
  }
  if (const Names& stale = compiled.stale_tuning(); !stale.empty()) {
    console.warn(
        fmt::format("{}: its choice no longer applies to {}, which `vkfuse tune` would measure again: {}",
                    compiled.tuning_file()->string(), count_of(stale.size(), "kernel"), abridge(stale, 2)));
  }
  const bool has_clock = target.gpu() != nullptr && target.gpu()->info().timestamps;
  if (arguments.profile && !has_clock)
    fail(ErrorKind::usage, "--profile needs a Vulkan device with timestamps");

  Runner runner(arguments, compiled.session());
  Json::Fields report{{"device", device_json(target)},
                      {"precision", name_of(arguments.compile.precision)},
                      {"random_inputs", job.model.random},
                      {"tuning", compiled.tuning_file() ? Json(compiled.tuning_file()->string()) : Json()}};
  add_plan_fields(report, plan);
  report.push_back(run_job(arguments, job, compiled.graph(), answers, runner, console));

  std::vector<Phase> phases{{"load", job.loading},
                            {"optimize", compiled.optimizing()},
                            {"device", target.opening(), true},
                            {"compile", compiled.planning()},
                            {"compile", compiled.compiling()}};
  report.emplace_back("timings_ms", timings_json(phases, runner));
  if (!arguments.json) print_summary(target, compiled, phases, runner, console);

  Profile profile;
  if (has_clock && (arguments.profile || !arguments.trace.empty())) {
    profile = time_kernels(arguments, target, compiled.session(), job.model.inputs);
  }
  if (!arguments.trace.empty()) {
    phases.push_back({"run", runner.last_run()});
    const auto hold = console.interrupts().hold();
    write_file(arguments.trace, trace_of(phases, plan, profile));
  }
  if (arguments.json) {
    if (arguments.profile) report.emplace_back("profile", profile_json(plan, profile));
    console.json(report);
  } else if (arguments.profile) {
    console.write("\n");
    print_profile(plan, profile, console);
  }
  return job.batch && job.batch->failures() > 0 ? kBadInput : kDone;
}

}  // namespace vkfuse::app
