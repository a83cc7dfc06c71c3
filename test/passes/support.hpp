#pragma once

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/graph_text.hpp"
#include "passes/pipeline.hpp"
#include "reference/reference.hpp"
#include "support/catch.hpp"

namespace vkfuse {

// The ops in order, those of a group joined by "+".
inline std::string outline(const std::vector<Node>& nodes, std::string_view separator = " ") {
  Names ops;
  for (const Node& node : nodes) ops.push_back(node.is_group() ? outline(node.body, "+") : node.op);
  return join(ops, separator);
}

inline double worst_error(const Tensor& got, const Tensor& want) {
  double worst = 0;
  double scale = 1e-30;
  for (int64_t i = 0; i < want.count(); ++i) {
    const double actual = got.get_double(i);
    const double expected = want.get_double(i);
    if (std::isfinite(expected)) scale = std::max(scale, std::abs(expected));
    if (actual == expected || (std::isnan(actual) && std::isnan(expected))) continue;
    worst = std::isnan(actual - expected) ? HUGE_VAL : std::max(worst, std::abs(actual - expected));
  }
  return worst / scale;
}

// Optimizes the graph, and checks after each pass that it is in order, rightly typed, and means the same.
inline std::vector<PassReport> optimize_checked(Graph& graph, PassOptions options = {}) {
  infer_types(graph);
  Tensors inputs;
  for (const Input& input : graph.inputs)
    inputs[input.name] = random_tensor(graph.type_of(input.name), 1000 + inputs.size());
  const Tensors want = interpret(graph, inputs);
  options.after_each = [&](const PassReport& report, const Graph& after) {
    if (report.changes.empty()) return;
    INFO("after " << report.name << ": " << outline(after.nodes));
    Graph fresh = after;
    sort_nodes(fresh);
    infer_types(fresh);
    for (const auto& [name, type] : fresh.types) REQUIRE(after.type_of(name) == type);
    for (const auto& [name, got] : interpret(after, inputs)) {
      REQUIRE(got.type() == want.at(name).type());
      REQUIRE(worst_error(got, want.at(name)) < 2e-5);
    }
  };
  return optimize(graph, options);
}

struct Rewrite {
  std::string graph;
  std::string result;  // its outline
};

inline void check_rewrites(const std::string& prelude, const std::vector<Rewrite>& rewrites,
                           bool fuse = false) {
  for (const auto& [text, result] : rewrites) {
    INFO(text);
    Graph graph = parse_graph_text(prelude + ";" + text);
    optimize_checked(graph, {.fuse = fuse});
    CHECK(outline(graph.nodes) == result);
  }
}

}  // namespace vkfuse
