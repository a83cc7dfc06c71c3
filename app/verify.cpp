#include <utility>

#include "base/text.hpp"
#include "commands.hpp"
#include "model.hpp"
#include "placement.hpp"
#include "reports/verification.hpp"
#include "verify/verifier.hpp"

namespace vkfuse::app {
namespace {

Tensors read_expected(const Arguments& arguments, const Graph& graph, Console& console) {
  Graph outputs;  // described as inputs
  for (const std::string& name : graph.outputs) {
    const TensorType& type = graph.type_of(name);
    outputs.inputs.push_back({name, type.dtype, {type.shape.begin(), type.shape.end()}});
  }
  const auto files = name_files(arguments.expect, graph.outputs, "output");
  for (const NamedFile& file : files) {
    if (is_picture_file(file.path))
      fail(ErrorKind::usage, "{}: --expect takes tensors, not pictures", file.path.string());
  }
  const Loaded expected = InputReader({}, outputs).read(files);
  log_loading(expected, console);
  return expected.values;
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
  const auto expected = [&](const Graph& typed) { return read_expected(arguments, typed, console); };
  announce_device(arguments, target, console);
  const Verification done = naming_model(arguments.model, [&] {
    return verify_model(
        target, std::move(model.graph), model.inputs, arguments.options,
        {expected, arguments.tolerance,
         [&](size_t stage, size_t stages, const std::string& name) { console.progress(stage, stages, name); },
         model.open ? &*model.open : nullptr, model.given});
  });
  tell_of_promotions(arguments, done.promoted, console);
  if (!done.warning.empty()) console.warn(done.warning);
  if (arguments.json) {
    console.json(verification_json(done, target, arguments.options, model.random));
  } else {
    if (arguments.verbosity != Verbosity::quiet) print_checks(done.verifier, console);
    print_verdict(done.verifier, done.keep_fp32, console);
  }
  return done.verifier.first_failure() ? kDifferent : kDone;
}

}  // namespace vkfuse::app
