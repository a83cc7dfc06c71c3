#include "tune/tune.hpp"

#include "base/timing.hpp"
#include "commands.hpp"
#include "compiler/tuning_file.hpp"
#include "model.hpp"
#include "placement.hpp"
#include "plan/describe.hpp"
#include "session/promotion.hpp"
#include "session/session.hpp"
#include "tuned_kernels.hpp"
#include "verify/verifier.hpp"

namespace vkfuse::app {
namespace {

constexpr size_t kProgressSteps = 100;
constexpr double kLeastSearchShare = 0.3;  // of the budget, however long loading took

void print_json(const TuneResult& result, const Target& target, const std::string& file, Console& console) {
  console.json({{"device", device_json(target)},
                {"file", file},
                {"improved", result.improved},
                {"before_ms", result.before_ms},
                {"after_ms", result.after_ms},
                {"rejected", result.rejected},
                {"kernels", kernels_json(result.kernels, target.capabilities())}});
}

struct Subject {
  Graph optimized;
  Tensors inputs;
};

// The compilations that serve the model's inputs.
std::vector<Subject> subjects_of(const Model& model, const Target& target, const Arguments& arguments) {
  std::vector<Subject> subjects;
  if (!model.open) {
    optimize(subjects.emplace_back(Subject{model.graph, model.inputs}).optimized,
             pass_options(arguments.options));
    return subjects;
  }
  Options untuned = arguments.options;
  untuned.set("tuning", "none");
  Session session(target, *model.open, untuned);
  session.run(model.given);
  for (const Work::Part& part : session.work(model.given).parts)
    subjects.push_back({part.model->graph(), part.fed});
  return subjects;
}

void add_result(TuneResult& all, const TuneResult& part) {
  all.kernels.insert(all.kernels.end(), part.kernels.begin(), part.kernels.end());
  all.rejected.insert(all.rejected.end(), part.rejected.begin(), part.rejected.end());
  all.choices.insert(part.choices.begin(), part.choices.end());
  all.before_ms += part.before_ms;
  all.after_ms += part.after_ms;
  all.improved |= part.improved;
}

void print_text(const TuneResult& result, const std::string& file, Console& console) {
  std::vector<Row> rows{{"kernel", "uses", "tried", "fastest", "us"}};
  for (const TunedKernel& kernel : result.kernels) {
    if (kernel.uses == 0 || kernel.ranking.empty()) continue;
    rows.push_back({title_of(kernel.key), std::to_string(kernel.uses), std::to_string(kernel.ranking.size()),
                    kernel.ranking[0].variant.name, fmt::format("{:.1f}", 1000 * kernel.ranking[0].ms)});
  }
  console.table(rows, "lrrlr");
  console.line("gpu {:.3f} ms before, {:.3f} ms tuned{}", result.before_ms, result.after_ms,
               result.improved ? "" : "; the choices stay as they were");
  console.line("wrote {}", file);
}

}  // namespace

int tune_command(const Arguments& arguments, Console& console) {
  Interval elapsed;
  const bool to_cache = arguments.output.empty();
  const std::filesystem::path cache = cache_dir_of(arguments.options);
  if (arguments.options.text("device") == "cpu")
    fail(ErrorKind::usage, "the reference interpreter has nothing to tune; name a Vulkan device");
  if (to_cache && cache.empty()) fail(ErrorKind::usage, "with no cache, tune needs -o FILE for its result");
  // The many pipelines that lose should not fill the cache.
  Options given = arguments.options;
  given.set("no-cache", "1");
  const Target target(given);
  Model model = load_model(arguments, Purpose::run, console);
  const std::vector<Subject> subjects =
      naming_model(arguments.model, [&] { return subjects_of(model, target, arguments); });
  announce_device(arguments, target, console);
  const DeviceInfo& device = target.gpu()->info();
  const std::filesystem::path file =
      to_cache ? cached_tuning_path(cache, device) : std::filesystem::path(arguments.output);
  SourceFiles(model.files).protect(file);
  // If the file cannot be written, the time to learn it is before the budget is spent.
  add_to_tuning(file, device, {}, to_cache);

  if (given.text("tuning").empty()) given.set("tuning", file.string());
  const auto hold = console.interrupts().hold();
  TuneResult result;
  const auto shares = static_cast<double>(subjects.size());
  for (size_t i = 0; i < subjects.size() && !console.interrupts().pending(); ++i) {
    const Subject& subject = subjects[i];
    const bool halves = !rounded_to_halves(subject.optimized).empty();
    TuneOptions options{
        .plan = planning_for(given).options,
        .tolerance = (halves ? kHalfTolerances : default_tolerances(precision_of(given))).kernel,
        .progress = [&](double spent) {
          console.progress(
              static_cast<size_t>((static_cast<double>(i) + spent) / shares * (kProgressSteps - 1)),
              kProgressSteps, "tuning");
          return !console.interrupts().pending();
        }};
    naming_model(arguments.model, [&] {
      options.plan = settled(target, subject.optimized, options.plan, subject.inputs);
      const double left = arguments.budget - elapsed.stop().ms() / 1000;
      options.budget_seconds =
          std::max(left / (shares - static_cast<double>(i)), kLeastSearchShare * arguments.budget / shares);
      add_result(result, tune(target, subject.optimized, subject.inputs, options));
    });
  }
  add_to_tuning(file, device, result.choices, to_cache);
  for (const std::string& variant : result.rejected) console.warn("dropped for a wrong answer: " + variant);
  arguments.json ? print_json(result, target, file.string(), console)
                 : print_text(result, file.string(), console);
  return kDone;
}

}  // namespace vkfuse::app
