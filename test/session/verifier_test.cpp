#include "verify/verifier.hpp"

#include "graph/graph_text.hpp"
#include "graph_maker.hpp"
#include "passes/pipeline.hpp"
#include "reference/reference.hpp"
#include "session/binding.hpp"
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
  const Target gpu({{"validate", "1"}, {"no-cache", "1"}});
  Plan plan = make_plan(graph, gpu.capabilities(), {.merging = Merging::never});
  spoil_plan(plan);
  LoadedPlan session(gpu, graph, std::move(plan), {.poison = true});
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
      verify(chain.sample, right_pass, [](Plan& plan) { step_with(plan, "sigmoid").rounds[0].groups = 0; });
  REQUIRE(verifier.first_failure() != nullptr);
  CHECK(verifier.first_failure()->nodes == Names{chain.middle, chain.gate});
}

TEST_CASE("verify excuses a result at a jump, and no other") {
  Graph graph = parse_graph_text("x = input float32[6]; y = copy(mul(x, 10), dtype=uint8)");
  infer_types(graph);
  const Tensor x = Tensor::from_doubles({DType::float32, {6}}, {0.29999, 0.30001, 0.55, 0.75, 0.95, 0});
  const auto check_of = [&](const Ints& answer) {
    Verifier verifier(graph, {{"x", x}}, {});
    verifier.check_expected("y", Tensor::from_ints({DType::uint8, {6}}, answer));
    return verifier.checks().back();
  };
  const Check flipped = check_of({3, 2, 5, 7, 9, 0});
  CHECK(flipped.passed());
  CHECK(flipped.at_jumps == 2);
  CHECK(check_of({3, 2, 6, 7, 9, 0}).difference.at == Ints{2});
  CHECK_FALSE(check_of({3, 2, 6, 7, 9, 0}).passed());
  CHECK_FALSE(check_of({4, 3, 5, 7, 9, 0}).passed());
}

TEST_CASE("verify follows a few codes that round the other way, but not many") {
  // Each result depends on every code.
  const auto graph_with = [](double shift) {
    Graph graph = parse_graph_text(
        fmt::format("x = input float32[4000]; q = quantize_linear(add(x, {}), 1.0, int8[]{{0}});"
                    "y = mul(x, reduce_sum(dequantize_linear(q, 1.0, int8[]{{0}})))",
                    shift));
    infer_types(graph);
    return graph;
  };
  const auto check_with_ties = [&](size_t ties) {
    std::vector<double> values(4000, 0.25);
    std::fill_n(values.begin(), ties, 0.5);
    Verifier verifier(graph_with(0), {{"x", Tensor::from_doubles({DType::float32, {4000}}, values)}}, {});
    verifier.check_pass("nudge", graph_with(1e-6));
    return verifier.checks().back();
  };
  CHECK(check_with_ties(3).passed());
  CHECK(check_with_ties(3).at_jumps == 3);
  CHECK_FALSE(check_with_ties(40).passed());
}

TEST_CASE("verify excuses a near tie, unless its operand is exact") {
  const Tensor x = Tensor::from_doubles({DType::float32, {2, 3}}, {1, 1.00001, 0.5, 1, 0.9, 0.5});
  const auto passes = [&](const std::string& operand, const Ints& answer) {
    Graph graph = parse_graph_text("x = input float32[2,3]; y = arg_max(" + operand + ", axis=1)");
    infer_types(graph);
    Verifier verifier(graph, {{"x", x}}, {});
    verifier.check_expected("y", Tensor::from_ints({DType::int64, {2, 1}}, answer));
    return verifier.first_failure() == nullptr;
  };
  CHECK(passes("exp(x)", {0, 0}));
  CHECK_FALSE(passes("exp(x)", {1, 1}));
  CHECK_FALSE(passes("add(x, float32[3]{0,0,-1e9})", {1, 1}));
  CHECK_FALSE(passes("reshape(x, [2,3])", {0, 0}));
}

TEST_CASE("verify excuses no error that most elements share, and survives an index that it moves too far") {
  const auto passes = [](const std::string& expression, int64_t offset) {
    Graph graph =
        parse_graph_text("x = input float32[40]; i = copy(mul(x, 4000), dtype=int32); y = " + expression);
    infer_types(graph);
    const Tensors inputs{{"x", Tensor::from_doubles({DType::float32, {40}}, std::vector(40, 0.9999))}};
    Tensor answer = interpret(graph, inputs).at("y");
    for (int64_t i = 0; i < 40; ++i) answer.set_int(i, answer.get_int(i) + offset);
    Verifier verifier(graph, inputs, {});
    verifier.check_expected("y", answer);
    return verifier.first_failure() == nullptr;
  };
  CHECK(passes("neg(i)", 0));
  CHECK_FALSE(passes("neg(i)", 1));
  CHECK_FALSE(passes("gather(int32[4000], i)", 5));
}

TEST_CASE("verify tells a slight error before a jump from a wrong jump") {
  GraphMaker make(1);
  const Value conv = make.op("conv2d", {make.input({1, 4, 32, 32}), make.weights({8, 4, 3, 3}, 2)});
  const Sample sample = make.finish({make.op("copy", {make.op("floor", {conv})}, {{"dtype", "int32"}})});
  const auto with_floor_as = [&](const std::string& code) {
    return verify(sample, right_pass, [&](Plan& plan) {
      constexpr std::string_view kFloor = "floor(unflushed(x))";
      std::string& source = plan.shaders[step_with(plan, "floor").shader].source;
      source.replace(source.find(kFloor), kFloor.size(), code);
    });
  };
  const Verifier slight = with_floor_as("floor(x * 1.0005)");
  CHECK(slight.first_failure() == nullptr);
  CHECK(slight.checks().back().at_jumps > 0);
  const Verifier wrong = with_floor_as("round(x)");
  REQUIRE(wrong.first_failure() != nullptr);
  CHECK(wrong.first_failure()->kind == CheckKind::kernel);
}

TEST_CASE("only what follows from arithmetic in halves has their wider limits") {
  Graph graph = parse_graph_text(
      "x = input float32[4]; h = input float16[4];"
      "y1 = add(x, copy(h, dtype=float32)); y2 = add(x, copy(exp(h), dtype=float32))");
  infer_types(graph);
  const Tensors inputs = random_inputs(graph);
  Verifier verifier(graph, inputs, {});
  for (const auto& [name, answer] : interpret(graph, inputs)) {
    Tensor off(answer.type());
    for (int64_t i = 0; i < 4; ++i) off.set_double(i, 1.02 * answer.get_double(i));
    verifier.check_expected(name, off);
    CHECK(verifier.checks().back().passed() == (name == "y2"));
  }
  CHECK(verifier.checks().size() == 2);
}
