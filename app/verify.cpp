#include <utility>

#include "base/text.hpp"
#include "commands.hpp"
#include "model.hpp"
#include "placement.hpp"
#include "verify/verifier.hpp"

namespace vkfuse::app {
namespace {

Tensors read_expected(const Arguments& arguments, const Graph& graph, Console& console) {
  Graph outputs;  // described as inputs
  for (const std::string& name : graph.outputs) {
    const TensorType& type = graph.type_of(name);
    outputs.inputs.push_back({name, type.dtype, {type.shape.begin(), type.shape.end()}});
  }
  const auto files =
      naming_model(arguments.model, [&] { return name_files(arguments.expect, graph.outputs, "output"); });
  for (const NamedFile& file : files) {
    if (is_picture_file(file.path))
      fail(ErrorKind::usage, "{}: --expect takes tensors, not pictures", file.path.string());
  }
  const Loaded expected = InputReader({}, outputs).read(files);
  log_loading(expected, console);
  return expected.values;
}

Verifier check_all(const Arguments& arguments, Model& model, const Target& target, const Tensors& expected,
                   Names& promoted, Console& console) {
  Graph& graph = model.graph;
  const std::optional<double>& given = arguments.tolerance;
  const size_t stages = pass_names().size() + 1;
  size_t done = 0;
  console.progress(done, stages, "reference");
  const auto unless_given = [&](const Tolerances& defaults) {
    return given ? Tolerances{*given, *given, *given} : defaults;
  };
  Verifier verifier(graph, model.inputs, unless_given(default_tolerances(precision_of(arguments.options))),
                    unless_given(kHalfTolerances));
  PassOptions options = pass_options(arguments.options);
  options.after_each = [&](const PassReport& pass, const Graph& after) {
    console.progress(done++, stages, pass.name);
    verifier.check_pass(pass.name, after);
  };
  optimize(graph, options);
  announce_device(arguments, target, console);
  if (target.gpu()) {
    Placement placement = place(arguments, graph, &target, &model.inputs);
    promoted = placement.promoted;
    tell_of_promotions(arguments, promoted, console);
    LoadedPlan runner(target, graph, std::move(placement.plan), {.poison = true});
    warn_of_cpu_nodes(runner.plan(), console);
    console.progress(stages - 1, stages, "kernels");
    verifier.check_device(graph, runner);
  }
  for (const auto& [name, tensor] : expected) verifier.check_expected(name, tensor);
  console.progress(stages, stages, "");
  return verifier;
}

Json to_json(const Check* check) {
  if (check == nullptr) return {};
  const Difference& worst = check->difference;
  Json::Fields fields{{"kind", name_of(check->kind)},
                      {"name", check->name},
                      {"passed", check->passed()},
                      {"error", worst.error},
                      {"tolerance", check->tolerance},
                      {"value", worst.value},
                      {"at", worst.at},
                      {"got", worst.got},
                      {"want", worst.want},
                      {"at_jumps", check->at_jumps}};
  if (check->kind == CheckKind::kernel) {
    fields.insert(fields.end(), {{"nodes", check->nodes},
                                 {"drift", check->drift ? Json(check->drift->error) : Json()},
                                 {"overflows", check->overflows}});
  }
  return Json::object(fields);
}

// "kernel 3 conv+relu (nodes stem, act)"
std::string describe(const Check& check) {
  const std::string nodes = check.nodes.empty() ? "" : fmt::format(" (nodes {})", abridge(check.nodes, 8));
  return fmt::format("{} {}{}", name_of(check.kind), check.name, nodes);
}

void print_checks(const Verifier& verifier, Console& console) {
  std::vector<Row> rows{{"check", "", "error", "limit", "drift", "", "nodes"}};
  for (const Check& check : verifier.checks()) {
    const char* verdict = check.overflows ? "OVERFLOW" : "DIFFERS";
    rows.push_back({std::string(name_of(check.kind)), check.name,
                    fmt::format("{:.1e}", check.difference.error), fmt::format("{:.0e}", check.tolerance),
                    check.drift ? fmt::format("{:.1e}", check.drift->error) : "",
                    check.passed() ? "ok" : verdict, abridge(check.nodes, 3)});
  }
  console.table(rows, "llrrrll");
  console.write("\n");
}

void print_verdict(const Verifier& verifier, const Names& suggestions, Console& console) {
  const Check* failure = verifier.first_failure();
  if (failure == nullptr) {
    int64_t earlier = 0;  // each pass inherits what those before it flipped
    for (const Check& check : verifier.checks()) {
      const bool inherited =
          check.kind == CheckKind::pass && std::exchange(earlier, check.at_jumps) == check.at_jumps;
      if (check.at_jumps == 0 || inherited) continue;
      console.line("{}: excused {} at a rounding boundary or a near tie", describe(check),
                   count_of(check.at_jumps, "element"));
    }
    return console.line("all {} agree", count_of(verifier.checks().size(), "check"));
  }
  console.line("first difference: {}", describe(*failure));
  console.line("  {}, tolerance {:g}", to_string(failure->difference), failure->tolerance);
  if (const Check* drift = verifier.first_drift(); drift && failure->kind == CheckKind::output) {
    console.line("each kernel is right on its own inputs; their rounding passes the tolerance at {}",
                 describe(*drift));
  }
  if (const Check* broken = verifier.first_not_finite()) {
    console.line("first {}: {}", broken->overflows ? "overflow of fp16" : "NaN or infinity",
                 describe(*broken));
    console.line("  {}", to_string(*broken->drift));
  }
  std::string flags;
  for (const std::string& node : suggestions) flags += " --keep-fp32 " + shell_quoted(node);
  if (!flags.empty()) console.line("try:{}", flags);
}

}  // namespace

int verify_command(const Arguments& arguments, Console& console) {
  const Target target(arguments.options);
  Model model = load_model(arguments, Purpose::run, console);
  const Tensors expected = read_expected(arguments, model.graph, console);
  Names promoted;
  const Verifier verifier = naming_model(
      arguments.model, [&] { return check_all(arguments, model, target, expected, promoted, console); });

  const Check* failure = verifier.first_failure();
  const bool blames_halves = precision_of(arguments.options) == Precision::fp16 && failure != nullptr &&
                             (failure->kind == CheckKind::kernel || failure->kind == CheckKind::output);
  const Names suggestions = blames_halves ? verifier.fp32_suggestions() : Names();
  if (arguments.json) {
    std::vector<Json> checks;
    for (const Check& check : verifier.checks()) checks.push_back(to_json(&check));
    console.json({{"passed", failure == nullptr},
                  {"device", device_json(target)},
                  {"precision", name_of(precision_of(arguments.options))},
                  {"random_inputs", model.random},
                  {"promoted", promoted},
                  {"first_difference", to_json(failure)},
                  {"first_not_finite", to_json(verifier.first_not_finite())},
                  {"keep_fp32", suggestions},
                  {"checks", checks}});
  } else {
    if (arguments.verbosity != Verbosity::quiet) print_checks(verifier, console);
    print_verdict(verifier, suggestions, console);
  }
  return failure ? kDifferent : kDone;
}

}  // namespace vkfuse::app
