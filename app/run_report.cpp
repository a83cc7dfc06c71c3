#include "run_report.hpp"

#include <thread>
#include "base/os/files.hpp"
#include "kernel_times.hpp"
#include "placement.hpp"
#include "session/binding.hpp"

namespace vkfuse::app {
namespace {

bool has_clock(const Target& target) { return target.gpu() != nullptr && target.gpu()->info().timestamps; }

Json spread_json(const std::vector<double>& ms) {
  if (ms.empty()) return {};
  return Json::object({{"median", median(ms)}, {"min", quantile(ms, 0)}, {"p95", quantile(ms, 0.95)}});
}

std::vector<Phase> phases_of(const Work& work, const Interval& loading, const Target& target) {
  using Times = CompiledModel::Times;
  std::vector<Phase> phases{{"load", loading}};
  const auto add = [&](const char* name, Interval Times::*interval) {
    for (const Work::Part& part : work.parts) phases.push_back({name, part.model->times().*interval});
  };
  add("load", &Times::binding);
  add("optimize", &Times::optimizing);
  phases.push_back({"device", target.opening(), true});
  for (const auto interval : {&Times::guessing, &Times::planning, &Times::loading}) add("compile", interval);
  return phases;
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

Json timings_json(const std::vector<Phase>& start_up, const TimedRuns& runs) {
  Json::Fields fields;
  for (const auto& [name, ms] : totals_of(start_up)) fields.emplace_back(name, ms);
  fields.emplace_back("gpu", spread_json(runs.gpu_ms()));
  fields.emplace_back("wall", spread_json(runs.wall_ms()));
  return Json::object(fields);
}

std::string spread_text(const std::vector<double>& ms) {
  if (ms.size() == 1) return fmt::format("{:.3f} ms", ms.front());
  return fmt::format("median {:.3f} ms, min {:.3f}, p95 {:.3f} over {} runs", median(ms), quantile(ms, 0),
                     quantile(ms, 0.95), ms.size());
}

void print_summary(const Target& target, const Plan& plan, const std::vector<Phase>& start_up,
                   const TimedRuns& runs, Console& console) {
  std::vector<Row> rows{{"device", describe_device(target)}};
  if (target.gpu()) rows.push_back({"plan", fmt::format("{}, {}", name_of(plan.precision), summarize(plan))});
  if (const std::string tuning = runs.work().tuning_file(); !tuning.empty())
    rows.push_back({"tuning", tuning});
  Names phases;
  for (const auto& [name, ms] : totals_of(start_up)) phases.push_back(fmt::format("{} {:.1f} ms", name, ms));
  rows.push_back({"start-up", abridge(phases, phases.size())});
  if (!runs.gpu_ms().empty()) rows.push_back({"gpu", spread_text(runs.gpu_ms())});
  if (!runs.wall_ms().empty()) rows.push_back({"wall", spread_text(runs.wall_ms())});
  console.write("\n");
  console.table(rows, "ll");
}

}  // namespace

const Tensors& TimedRuns::run(Session& session, const Tensors& given) {
  const std::shared_ptr<CompiledModel> model = session.prepare(given);
  // The state has taken those values, and is on the device from the first run on.
  Tensors inputs = given;
  if (model)
    std::erase_if(inputs,
                  [&](const auto& input) { return find_input(session.graph(), input.first).is_carried; });
  const bool is_same = model && !work_.parts.empty() && work_.parts[0].model == model;
  Tensors outputs = is_same ? outputs_ : Tensors();
  // A GPU that idles through a compilation drops its clock.
  const bool is_cold = compilations_ != session.compilations() || !has_run();
  for (size_t i = 0; is_cold && i < warmup_; ++i) session.run(inputs, outputs, Advance::no);
  for (size_t i = 0; i < repeat_; ++i) {
    if (has_run()) std::this_thread::sleep_for(interval_);
    last_run_ = {};
    session.run(inputs, outputs, i + 1 == repeat_ ? Advance::yes : Advance::no);
    wall_ms_.push_back(last_run_.stop().ms());
    if (const std::optional<double> ms = session.gpu_ms()) gpu_ms_.push_back(*ms);
  }
  work_ = session.work(inputs);
  compilations_ = session.compilations();
  return outputs_ = std::move(outputs);
}

void announce_model(const Arguments& arguments, const Target& target, const Work& work, Console& console) {
  announce_device(arguments, target, console);
  for (const std::string& warning : warnings_of(work, target, arguments.options)) console.warn(warning);
  if (arguments.profile && !has_clock(target))
    fail(ErrorKind::usage, "--profile needs a Vulkan device with timestamps");
}

Json::Fields finish_report(const Arguments& arguments, const Target& target, const TimedRuns& runs,
                           const RunFacts& facts, Console& console) {
  Json::Fields report{
      {"device", device_json(target)},         {"precision", name_of(precision_of(arguments.options))},
      {"random_inputs", facts.random_inputs},  {"compilations", facts.session->compilations()},
      {"promoted", facts.session->promoted()}, {"pinned", facts.session->pinned()}};
  for (const std::string& pin : facts.session->pinned()) console.note(pin_note(pin));
  tell_of_promotions(arguments, facts.session->promoted(), console);
  if (!runs.has_run()) return report;

  const Work& work = runs.work();
  const Plan plan = work.plan();
  report.emplace_back("tuning", work.tuning_file().empty() ? Json() : Json(work.tuning_file().string()));
  add_plan_fields(report, plan, target.gpu());
  std::vector<Phase> phases = phases_of(work, facts.loading, target);
  report.emplace_back("timings_ms", timings_json(phases, runs));
  if (!arguments.json) print_summary(target, plan, phases, runs, console);

  Profile profile;
  if (has_clock(target) && (arguments.profile || !arguments.trace.empty()))
    profile = time_kernels(target, work, arguments.repeat);
  if (!arguments.trace.empty()) {
    phases.push_back({"run", runs.last_run()});
    const auto hold = console.interrupts().hold();
    write_file(arguments.trace, trace_of(phases, plan, profile));
  }
  if (arguments.profile) report.emplace_back("profile", profile_json(plan, profile));
  if (arguments.profile && !arguments.json) {
    console.write("\n");
    print_profile(plan, profile, console);
  }
  return report;
}

}  // namespace vkfuse::app
