#include "reports/verification.hpp"

#include "reports/devices.hpp"
#include "reports/warnings.hpp"
#include "script/outline.hpp"
#include "session/binding.hpp"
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

namespace {

Tolerances unless_given(const Tolerances& defaults, const VerificationRequest& request) {
  return request.tolerance ? Tolerances{*request.tolerance, *request.tolerance, *request.tolerance}
                           : defaults;
}

// Checks each stage that these inputs reach, and then the outputs against those of the interpreter.
Verification verify_script(const Target& target, const Graph& graph, const Tensors& inputs,
                           const Options& options, const VerificationRequest& request) {
  Options plain = options;
  plain.set("require-gpu", "0");
  const Target interpreter({{"device", "cpu"}});
  const Tensors truth = Session(interpreter, graph, plain).run(inputs);
  Graph ends;
  for (const std::string& name : graph.outputs) {
    if (!truth.contains(name) || ends.types.contains(name)) continue;
    const Tensor& value = truth.at(name);
    ends.inputs.push_back({name, value.dtype(), {value.shape().begin(), value.shape().end()}});
    ends.outputs.push_back(name);
    ends.types[name] = value.type();
  }
  Verification done{Verifier(ends, truth, unless_given(default_tolerances(precision_of(options)), request))};
  Session session(target, graph, options);
  const Tensors outputs = session.run(inputs);
  size_t number = 0;
  for (const Work::Part& part : session.work(inputs).parts) {
    Graph bound = *part.open;
    const Tensors given = bind_inputs(bound, part.given);
    const Verification own = verify_model(target, std::move(bound), given, options,
                                          {.tolerance = request.tolerance, .progress = request.progress});
    done.verifier.add_checks(own.verifier, ++number);
    done.keep_fp32.insert(done.keep_fp32.end(), own.keep_fp32.begin(), own.keep_fp32.end());
  }
  done.promoted = session.promoted();
  done.verifier.check_session(outputs, "");
  for (const auto& [name, tensor] : request.expected(ends)) done.verifier.check_expected(name, tensor);
  return done;
}

}  // namespace

Verification verify_model(const Target& target, Graph graph, const Tensors& inputs, const Options& options,
                          const VerificationRequest& request) {
  if (graph.types.empty() && needs_script(graph))
    return verify_script(target, graph, inputs, options, request);
  const size_t stages = pass_names().size() + 1;
  size_t stage = 0;
  request.progress(stage, stages, "reference");
  const Tensors expected = request.expected(graph);
  Verification done{Verifier(graph, inputs, unless_given(default_tolerances(precision_of(options)), request),
                             unless_given(kHalfTolerances, request))};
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
      verifier.check_session(Session(target, *request.open, options).run(request.given), ", padded");
    }
  }
  for (const auto& [name, tensor] : expected) verifier.check_expected(name, tensor);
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
