#include "runtime/tune.hpp"

#include "commands.hpp"
#include "model.hpp"
#include "placement.hpp"
#include "runtime/tuning_file.hpp"
#include "runtime/verifier.hpp"

namespace vkfuse::app {
namespace {

constexpr size_t kProgressSteps = 100;

void print_json(const TuneResult& result, const Target& target, const std::string& file, Console& console) {
  std::vector<Json> kernels;
  for (const TunedKernel& kernel : result.kernels) {
    std::vector<Json> variants;
    for (const auto& [ms, variant] : kernel.ranking)
      variants.push_back(Json::object({{"variant", variant}, {"ms", ms}}));
    kernels.push_back(Json::object({{"key", kernel.key}, {"uses", kernel.uses}, {"variants", variants}}));
  }
  console.json({{"device", device_json(target)},
                {"file", file},
                {"improved", result.improved},
                {"before_ms", result.before_ms},
                {"after_ms", result.after_ms},
                {"rejected", result.rejected},
                {"kernels", kernels}});
}

void print_text(const TuneResult& result, const std::string& file, Console& console) {
  std::vector<Row> rows{{"kernel", "uses", "tried", "fastest", "us"}};
  for (const TunedKernel& kernel : result.kernels) {
    if (kernel.uses == 0 || kernel.ranking.empty()) continue;
    rows.push_back({kernel.key.substr(0, kernel.key.rfind(' ')), std::to_string(kernel.uses),
                    std::to_string(kernel.ranking.size()), kernel.ranking[0].second,
                    fmt::format("{:.1f}", 1000 * kernel.ranking[0].first)});
  }
  console.table(rows, "lrrlr");
  console.line("gpu {:.3f} ms before, {:.3f} ms tuned{}", result.before_ms, result.after_ms,
               result.improved ? "" : "; the choices stay as they were");
  console.line("wrote {}", file);
}

}  // namespace

int tune_command(const Arguments& arguments, Console& console) {
  const bool to_cache = arguments.output.empty();
  if (arguments.target.is_cpu())
    fail(ErrorKind::usage, "the reference interpreter has nothing to tune; name a Vulkan device");
  if (to_cache && arguments.target.cache_dir.empty())
    fail(ErrorKind::usage, "with no cache, tune needs -o FILE for its result");
  // The many pipelines that lose should not fill the cache.
  TargetOptions uncached = arguments.target;
  uncached.cache_dir.clear();
  const Target target(uncached);
  Model model = load_model(arguments, Purpose::run, console);
  naming_model(arguments.model, [&] { return optimize(model.graph, arguments.compile.passes); });
  announce_device(arguments, target, console);
  const DeviceInfo& device = target.gpu()->info();
  const std::filesystem::path file = to_cache ? cached_tuning_path(arguments.target.cache_dir, device)
                                              : std::filesystem::path(arguments.output);
  SourceFiles(model.files).protect(file);
  // If the file cannot be written, the time to learn it is before the budget is spent.
  add_to_tuning(file, device, {}, to_cache);

  CompileOptions compile = arguments.compile;
  if (compile.tuning.empty()) compile.tuning = file.string();
  const auto hold = console.interrupts().hold();
  const bool halves = !rounded_to_halves(model.graph).empty();
  const TuneOptions options{
      planning_for(target, compile).options, arguments.budget,
      (halves ? kHalfTolerances : default_tolerances(compile.precision)).kernel, [&](double spent) {
        console.progress(static_cast<size_t>(spent * (kProgressSteps - 1)), kProgressSteps, "tuning");
        return !console.interrupts().pending();
      }};
  const TuneResult result = naming_model(arguments.model, [&] {
    return tune(*target.gpu(), model.graph, target.capabilities(), model.inputs, options);
  });
  add_to_tuning(file, device, result.choices, to_cache);
  for (const std::string& variant : result.rejected) console.warn("dropped for a wrong answer: " + variant);
  arguments.json ? print_json(result, target, file.string(), console)
                 : print_text(result, file.string(), console);
  return kDone;
}

}  // namespace vkfuse::app
