#include "base/os/files.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "compiler/faults_file.hpp"
#include "placement.hpp"
#include "reports/devices.hpp"
#include "selftest/checks.hpp"
#include "selftest/specimens.hpp"
#include "session/binding.hpp"
#include "tuned_kernels.hpp"

namespace vkfuse::app {
namespace {

constexpr int kReportVersion = 1;

struct Timings {
  std::vector<Row> rows{{"graph", "precision", "gpu ms", "tuned"}};
  std::vector<Json> graphs;
  std::vector<TunedKernel> kernels;
};

Timings time_specimens(const Target& target, double budget_seconds, Console& console) {
  // The others would take a software device minutes.
  const std::span<const Specimen> specimens =
      target.capabilities().software ? timed_specimens().first(1) : timed_specimens();
  Timings timings;
  for (const Specimen& specimen : specimens) {
    const Graph graph = specimen.optimized();
    for (const Precision precision : {Precision::fp32, Precision::fp16}) {
      console.progress(timings.graphs.size(), 2 * specimens.size(), "timing");
      const TuneResult result =
          tune(target, graph, random_inputs(graph),
               {.plan = {.precision = precision},
                .budget_seconds = budget_seconds / static_cast<double>(2 * timed_specimens().size()),
                .tolerance = precision == Precision::fp32 ? 1e-4 : 1e-2});
      timings.rows.push_back({std::string(specimen.name), std::string(name_of(precision)),
                              fmt::format("{:.4f}", result.before_ms),
                              fmt::format("{:.4f}", result.after_ms)});
      timings.graphs.push_back(Json::object({{"name", specimen.name},
                                             {"precision", name_of(precision)},
                                             {"gpu_ms", result.before_ms},
                                             {"tuned_ms", result.after_ms},
                                             {"rejected", result.rejected}}));
      timings.kernels.insert(timings.kernels.end(), result.kernels.begin(), result.kernels.end());
    }
  }
  return timings;
}

Json fragment_json(const std::optional<Fragment>& found, const Capabilities& can) {
  if (!can.matrix || !found) return {};
  const Fragment known = with_known_layout({found->m, found->n, found->k}, can.family, can.subgroup_size);
  return Json::object(
      {{"as_expected", known == *found}, {"held", std::vector(found->held.begin(), found->held.end())}});
}

Json::Fields report_of(const Target& target, const std::set<std::string>& faulty, const FamilyChecks& checks,
                       const Timings& timings) {
  const Capabilities can = target.capabilities();
  DeviceInfo device = target.gpu()->info();
  device.capabilities.faulty = faulty;
  std::vector<Json> families;
  for (const auto& [family, check] : checks)
    families.push_back(Json::object({{"family", family},
                                     {"variants", check.variants},
                                     {"passed", check.failure.empty()},
                                     {"failure", check.failure.empty() ? Json() : Json(check.failure)}}));
  return {{"vkfuse_selftest", kReportVersion},
          {"device", capabilities_json(device)},
          {"passed", faulty.empty()},
          {"families", families},
          {"graphs", timings.graphs},
          {"fragments", Json::object({{"fp16", fragment_json(can.matrix, can)},
                                      {"int8", fragment_json(can.byte_matrix, can)}})},
          {"kernels", kernels_json(timings.kernels, can)}};
}

void print_checks(const FamilyChecks& checks, Console& console) {
  std::vector<Row> rows{{"family", "variants", "result"}};
  for (const auto& [family, check] : checks)
    rows.push_back({family, std::to_string(check.variants),
                    check.failure.empty() ? "right" : "WRONG: " + check.failure});
  console.table(rows, "lrl");
}

}  // namespace

int selftest_command(const Arguments& arguments, Console& console) {
  Options uncached = arguments.options;
  uncached.set("no-cache", "1");
  const Target target(uncached);
  if (target.is_cpu())
    fail(ErrorKind::usage, "the reference interpreter is what selftest compares with; name a Vulkan device");
  announce_device(arguments, target, console);
  const DeviceInfo& device = target.gpu()->info();

  const FamilyChecks checks = check_families(
      target, [&](double done) { console.progress(static_cast<size_t>(100 * done), 100, "checking"); });
  // A family that did not run this time stays as it was.
  std::set<std::string> faulty = device.capabilities.faulty;
  for (const auto& [family, check] : checks)
    check.failure.empty() ? void(faulty.erase(family)) : void(faulty.insert(family));
  write_faults(arguments.options, device, faulty);

  const bool times = arguments.budget > 0 && device.timestamps && !target.has_failed();
  const Timings timings = times ? time_specimens(Target(uncached), arguments.budget, console) : Timings();
  const Json::Fields report = report_of(target, faulty, checks, timings);
  if (!arguments.output.empty()) write_file(arguments.output, Json::tall_object(report).text() + '\n');
  if (arguments.json) {
    console.json(report);
  } else {
    print_checks(checks, console);
    if (times) console.table(timings.rows, "llrr");
    console.line("{}: {}", describe_device(target),
                 faulty.empty() ? "all right" : "turned off " + join({faulty.begin(), faulty.end()}, ", "));
  }
  return faulty.empty() ? kDone : kDifferent;
}

}  // namespace vkfuse::app
