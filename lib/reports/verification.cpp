#include "reports/verification.hpp"

#include "reports/devices.hpp"
#include "reports/warnings.hpp"
#include "session/promotion.hpp"
#include "session/session.hpp"

namespace vkfuse {
namespace {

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

}  // namespace

Verification verify_model(const Target& target, Graph graph, const Tensors& inputs, const Options& options,
                          const VerificationRequest& request) {
  const size_t stages = pass_names().size() + 1;
  size_t stage = 0;
  request.progress(stage, stages, "reference");
  const auto unless_given = [&given = request.tolerance](const Tolerances& defaults) {
    return given ? Tolerances{*given, *given, *given} : defaults;
  };
  Verification done{Verifier(graph, inputs, unless_given(default_tolerances(precision_of(options))),
                             unless_given(kHalfTolerances))};
  Verifier& verifier = done.verifier;
  PassOptions passes = pass_options(options);
  passes.after_each = [&](const PassReport& pass, const Graph& after) {
    request.progress(stage++, stages, pass.name);
    verifier.check_pass(pass.name, after);
  };
  optimize(graph, passes);
  if (target.gpu()) {
    const PlanOptions planning = settled(target, graph, target.planning(options).options, inputs);
    for (const auto& [value, reach] : planning.promoted) done.promoted.push_back(value);
    Plan plan = make_plan(graph, target.capabilities(), planning);
    check_placement(plan, options);
    done.warning = cpu_nodes_warning(plan);
    LoadedPlan runner(target, graph, std::move(plan), {.poison = true});
    request.progress(stages - 1, stages, "kernels");
    verifier.check_device(graph, runner);
    if (request.open) {
      verifier.check_padded(Session(target, *request.open, options).run(request.given));
    }
  }
  for (const auto& [name, tensor] : request.expected) verifier.check_expected(name, tensor);
  request.progress(stages, stages, "");
  const Check* failure = verifier.first_failure();
  if (precision_of(options) == Precision::fp16 && failure != nullptr &&
      (failure->kind == CheckKind::kernel || failure->kind == CheckKind::output))
    done.keep_fp32 = verifier.fp32_suggestions();
  return done;
}

Json::Fields verification_json(const Verification& done, const Target& target, const Options& options,
                               bool random_inputs) {
  const Verifier& verifier = done.verifier;
  std::vector<Json> checks;
  for (const Check& check : verifier.checks()) checks.push_back(to_json(&check));
  return {{"passed", verifier.first_failure() == nullptr},
          {"device", device_json(target)},
          {"precision", name_of(precision_of(options))},
          {"random_inputs", random_inputs},
          {"promoted", done.promoted},
          {"first_difference", to_json(verifier.first_failure())},
          {"first_not_finite", to_json(verifier.first_not_finite())},
          {"keep_fp32", done.keep_fp32},
          {"checks", checks}};
}

}  // namespace vkfuse
