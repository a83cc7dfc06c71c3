#include "runtime/verifier.hpp"

#include "graph_maker.hpp"
#include "passes/pipeline.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

namespace {

// Three convolutions, of which only the second has a sigmoid.
struct Chain {
  Sample sample;
  Value middle;
  Value gate;

  Chain() {
    GraphMaker make(1);
    const auto conv = [&](const Value& x) {
      return make.op("conv2d", {x, make.weights({5, 5, 3, 3}, 0.25)});
    };
    middle = conv(make.op("relu", {conv(make.input({1, 5, 10, 10}))}));
    gate = make.op("sigmoid", {middle});
    sample = make.finish({conv(gate)});
  }
};

using PassFault = std::function<void(const std::string& pass, Graph&)>;

Verifier verify(const Sample& sample, const PassFault& spoil_pass,
                const std::function<void(Plan&)>& spoil_plan) {
  Verifier verifier(sample.graph, sample.inputs, {});
  Graph graph = sample.graph;
  optimize(graph, {.after_each = [&](const PassReport& pass, Graph after) {
             spoil_pass(pass.name, after);
             verifier.check_pass(pass.name, after);
           }});
  Gpu gpu({.validate = true});
  Plan plan = make_plan(graph, gpu.capabilities(), {.merging = Merging::never});
  spoil_plan(plan);
  Session session(&gpu, graph, std::move(plan), {.poison = true});
  verifier.check_device(graph, session);
  return verifier;
}

void right_pass(const std::string& /*pass*/, Graph& /*graph*/) {}
void right_plan(Plan& /*plan*/) {}

Step& step_with(Plan& plan, const std::string& op) {
  for (Step& step : plan.stages[0].steps) {
    if (std::ranges::count(step.nodes, op, &Node::op) > 0) return step;
  }
  throw std::logic_error("no step has " + op);
}

}  // namespace

TEST_CASE("verify passes a model that nothing spoils") {
  const Verifier verifier = verify(Chain().sample, right_pass, right_plan);
  CHECK(verifier.first_failure() == nullptr);
  CHECK(verifier.checks().size() >= pass_names().size() + 4);
}

TEST_CASE("verify names a wrong pass") {
  const auto lose_relu = [](const std::string& pass, Graph& graph) {
    for (Node& node : graph.nodes) {
      if (pass == "merge_clamps" && node.op == "clamp") node.attrs["min"] = -0.1;
    }
  };
  const Verifier verifier = verify(Chain().sample, lose_relu, right_plan);
  const Check* failure = verifier.first_failure();
  REQUIRE(failure != nullptr);
  CHECK(failure->kind == CheckKind::pass);
  CHECK(failure->name == "merge_clamps");
  CHECK(failure->difference.at.size() == 4);
  CHECK(failure->difference.got != failure->difference.want);
}

TEST_CASE("verify names a wrong kernel and its nodes, and clears the kernels after it") {
  const Chain chain;
  const auto wrong_function = [](Plan& plan) {
    std::string& source = plan.shaders[step_with(plan, "sigmoid").shader].source;
    const size_t call = source.rfind("sigmoid(");
    REQUIRE(call != std::string::npos);
    source.insert(source.rfind(' ', call), " 1.01 *");
  };
  const Verifier verifier = verify(chain.sample, right_pass, wrong_function);
  const Check* failure = verifier.first_failure();
  REQUIRE(failure != nullptr);
  CHECK(failure->kind == CheckKind::kernel);
  CHECK(failure->nodes == Names{chain.middle, chain.gate});
  CHECK(std::abs(failure->difference.got / failure->difference.want - 1.01) < 1e-4);
  for (const Check& check : verifier.checks()) {
    if (check.kind == CheckKind::kernel) CHECK(check.passed() == (&check != failure));
  }
}

TEST_CASE("verify names a kernel that leaves its result unwritten") {
  const Chain chain;
  const Verifier verifier =
      verify(chain.sample, right_pass, [](Plan& plan) { step_with(plan, "sigmoid").groups[0] = 0; });
  REQUIRE(verifier.first_failure() != nullptr);
  CHECK(verifier.first_failure()->nodes == Names{chain.middle, chain.gate});
}
