#include "kernels/variants.hpp"

#include <cstdlib>
#include <set>

#include "graph/graph_text.hpp"
#include "kernels/catalog.hpp"
#include "passes/pipeline.hpp"
#include "reference/compare.hpp"
#include "session/binding.hpp"
#include "session/loaded_plan.hpp"
#include "support/catch.hpp"

namespace vkfuse {
namespace {

// Each size of a variant, with the family and its place.
Names parameters_of(const Variant& variant) {
  Names parameters;
  for (const int64_t size : variant.sizes)
    parameters.push_back(fmt::format("{} {}={}", variant.family, parameters.size(), size));
  return parameters;
}

// A few variants that between them have every value of every parameter.
std::vector<Candidate> covering(const std::vector<Candidate>& variants) {
  std::set<std::string> covered;
  const auto news = [&](const Variant& variant) {
    const Names parameters = parameters_of(variant);
    return std::count_if(parameters.begin(), parameters.end(),
                         [&](const auto& p) { return !covered.contains(p); });
  };
  std::vector<Candidate> chosen{variants[0]};
  while (true) {
    for (const std::string& parameter : parameters_of(chosen.back())) covered.insert(parameter);
    const auto best = std::max_element(variants.begin(), variants.end(),
                                       [&](const auto& a, const auto& b) { return news(a) < news(b); });
    if (news(*best) == 0) return chosen;
    chosen.push_back(*best);
  }
}

}  // namespace

const Target& test_device() {
  const bool validate = std::getenv("VKFUSE_NO_VALIDATION") == nullptr;  // NOLINT(concurrency-mt-unsafe)
  // It must be open before it is registered for destruction, or the driver would go first.
  static const auto gpu = [&] {
    auto opened = std::make_unique<Target>(Options{{"validate", validate ? "1" : "0"}, {"no-cache", "1"}});
    opened->gpu();
    return opened;
  }();
  return *gpu;
}

Graph optimized_text(const char* text) {
  Graph graph = parse_graph_text(text);
  bind_inputs(graph);
  optimize(graph);
  return graph;
}

Names check_variants(const Graph& graph, const VariantOptions& options) {
  // The plan is a GPU's, since on a software device the heuristic offers fewer unrolled forms.
  Capabilities capabilities = test_device().capabilities();
  capabilities.software = false;
  const bool all =
      options.all || std::getenv("VKFUSE_ALL_VARIANTS") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  PlanOptions planning{.precision = options.precision, .merging = options.merging, .least_halves = 0};
  const Plan first = make_plan(graph, capabilities, planning);
  REQUIRE(first.cpu_node_count() == 0);
  std::map<std::string, std::vector<Candidate>> waiting;
  for (const Step* step : first.steps()) {
    std::vector<Candidate> variants = step->candidates;
    if (std::ranges::count(variants, options.family, &Variant::family) > 0)
      std::erase_if(variants, [&](const Variant& variant) { return variant.family != options.family; });
    // Patches are slow to compile and have tests of their own, so the others run two of them.
    std::map<std::string, int> seen;
    std::erase_if(variants, [&](const Variant& variant) {
      return !all && options.family.empty() &&
             (variant.family.ends_with("patch") || variant.family.ends_with("hybrid")) &&
             seen[variant.family]++ >= 2;
    });
    waiting[step->key] = all ? variants : covering(variants);
  }

  const Tensors inputs = random_inputs(graph);
  const Tensors answers = interpret(graph, inputs);
  const double tolerance = options.precision == Precision::fp32 ? 1e-5 : 3e-3;
  std::set<std::string> families;
  while (!waiting.empty()) {
    for (auto& [key, variants] : waiting) {
      planning.choices[key] = variants.back().name;
      variants.pop_back();
    }
    std::erase_if(waiting, [](const auto& entry) { return entry.second.empty(); });
    LoadedPlan session(test_device(), graph, make_plan(graph, capabilities, planning), {.poison = true});
    const Tensors outputs =
        session.observe(inputs, [&](const Step& step, const Tensors& before, const Tensors& after) {
          Names wanted;
          for (const Placed& output : step.outputs) wanted.push_back(output.name);
          const Difference difference = compare(after, interpret(graph, step.nodes, before, wanted));
          INFO(step.key << ", " << step.variant.name << ": " << to_string(difference));
          CHECK(step.variant.name == planning.choices.at(step.key));
          CHECK(difference.error <= tolerance);
          families.emplace(step.variant.family);
        });
    CHECK(compare(outputs, answers).error <= 4 * tolerance);
    // With barriers in place of separate submissions, the bits are the same.
    CHECK(session.run(inputs) == outputs);
  }
  return {families.begin(), families.end()};
}

void check_families(const Graph& graph, const Names& families, Merging merging) {
  const std::set<std::string> on_matrices{
      "lanes",        "plane-lanes",   "staged",       "flash",        "direct",       "patch",
      "twofold",      "twofold-patch", "row-lanes",    "row-twofold",  "hybrid",       "chain-lanes",
      "chain-direct", "chain-patch",   "chain-hybrid", "pooled-patch", "pooled-hybrid"};
  const bool excused = !test_device().capabilities().matrix &&
                       std::getenv("VKFUSE_ALLOW_NO_MATRIX") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  Names ran = check_variants(graph, {Precision::fp32, merging});
  for (const std::string& family : check_variants(graph, {Precision::fp16, merging})) ran.push_back(family);
  for (const std::string& family : families) {
    INFO(family);
    INFO(test_device().gpu()->info().matrix_note);
    if (!excused || !on_matrices.contains(family)) CHECK(std::count(ran.begin(), ran.end(), family) > 0);
  }
}

}  // namespace vkfuse
