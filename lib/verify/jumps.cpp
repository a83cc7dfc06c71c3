#include "verify/jumps.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/schema.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

// In pairs that move every element in opposite ways.
constexpr size_t kMostJumpDraws = 12;
// Chance puts few elements at a jump: one in ten at most, or this many of a small result.
constexpr int64_t kFewElements = 4;

// Not `equal`, which any movement would upset everywhere.
bool jumps(const Node& node, const Graph& graph) {
  const auto is_integer = [&](const std::string& value) {
    return !value.empty() && !is_float(graph.type_of(value).dtype);
  };
  return has_trait(node, trait::kWhole | trait::kJumps) ||
         (node.op != "equal" && std::any_of(node.outputs.begin(), node.outputs.end(), is_integer));
}

// Whether an implementation's results may differ from the reference's by rounding.
bool rounds(const Node& node, bool has_rounded_operand) {
  if (has_trait(node, trait::kWhole)) return false;
  const bool only_selects =
      schema_of(node.op).kind == OpKind::view || has_trait(node, trait::kSelects | trait::kRearranges);
  return has_rounded_operand || !only_selects || node.op == "resize";
}

// The lower quartile of the magnitudes that are not zero, which a mask's huge values leave alone.
double typical_magnitude(const Tensor& value) {
  std::vector<double> sizes = value.to_doubles();
  std::erase_if(sizes, [](double element) { return element == 0 || !std::isfinite(element); });
  if (sizes.empty()) return 0;
  const auto quartile = sizes.begin() + std::ssize(sizes) / 4;
  std::nth_element(sizes.begin(), quartile, sizes.end(),
                   [](double a, double b) { return std::abs(a) < std::abs(b); });
  return std::abs(*quartile);
}

// Zeros stay, since clamps and masks make them exactly. The first pair of draws moves by all of `reach`.
Tensor moved_by(const Tensor& value, double reach, size_t draw, std::minstd_rand& random) {
  const double typical = typical_magnitude(value);
  std::uniform_real_distribution<double> unit(-1, 1);
  Tensor moved(value.type());
  for (int64_t i = 0, count = value.count(); i < count; ++i) {
    const double share =
        (draw < 2 ? std::copysign(1, unit(random)) : unit(random)) * (draw % 2 == 0 ? 1 : -1);
    const double element = value.get_double(i);
    const bool stays = element == 0 || !std::isfinite(element);
    moved.set_double(i, stays ? element : element + share * reach * std::max(std::abs(element), typical));
  }
  return moved;
}

}  // namespace

Jumps::Jumps(Graph graph, const std::vector<Node>& nodes, Tensors inputs, Tensors results)
    : graph_(std::move(graph)), inputs_(std::move(inputs)), results_(std::move(results)) {
  graph_.nodes.clear();
  std::unordered_set<std::string> rounded;
  const auto is_rounded = [&](const std::string& value) { return rounded.contains(value); };
  for (Node& node : open_groups(nodes)) {
    const bool inexact = rounds(node, std::any_of(node.inputs.begin(), node.inputs.end(), is_rounded));
    for (const std::string& output : node.outputs) {
      if (inexact && !output.empty() && is_float(graph_.type_of(output).dtype)) rounded.insert(output);
    }
    for (std::string& input : node.inputs) {
      if (!is_rounded(input) || !jumps(node, graph_)) continue;
      std::string copy = input;
      while (graph_.types.contains(copy) || moved_.contains(copy)) copy += '~';
      moved_.insert(copy);
      graph_.nodes.push_back({"copy", {std::exchange(input, copy)}, {copy}});
    }
    graph_.nodes.push_back(std::move(node));
  }
}

Tensors Jumps::run_moved(double tolerance, size_t draw) const {
  Names wanted;
  for (const auto& result : results_) wanted.push_back(result.first);
  for (const double share : {1.0, 0.25, 0.05}) {
    std::minstd_rand random(1 + draw / 2);
    try {
      return interpret(graph_, graph_.nodes, inputs_, wanted,
                       [&](const Node&, const std::string& name, Tensor& value) {
                         if (moved_.contains(name)) value = moved_by(value, share * tolerance, draw, random);
                       });
    } catch (const Error&) {
      continue;  // an index has left its range
    }
  }
  return results_;
}

Jumps::Judgement Jumps::judge(const std::string& name, const Tensor& got, const Tensor& want,
                              double tolerance) {
  Judgement judgement{compare(name, got, want), got};
  if (moved_.empty() || judgement.difference.error <= tolerance) return judgement;
  const Tensor& result = results_.at(name);
  const double allowed = is_float(result.dtype()) ? tolerance * range_of(result).magnitude() : 0;
  std::vector<bool> changes(result.count());
  double largest_change = 0;
  std::vector<Tensors>& draws = draws_[tolerance];
  for (size_t draw = 0; draw < kMostJumpDraws && judgement.difference.error > tolerance; ++draw) {
    if (draw == draws.size()) draws.push_back(run_moved(tolerance, draw));
    const Tensor& moved = draws[draw].at(name);
    if (moved.type() != result.type()) continue;
    for (int64_t i = 0, count = result.count(); i < count; ++i) {
      const double change = std::abs(moved.get_double(i) - result.get_double(i));
      if (!std::isfinite(change) || change <= allowed) continue;
      changes[i] = true;
      largest_change = std::max(largest_change, change);
    }
    Tensor mended(got.type());
    std::copy(got.bytes().begin(), got.bytes().end(), mended.writable_bytes().begin());
    judgement.excused = 0;
    for (int64_t i = 0, count = result.count(); i < count; ++i) {
      const double distance = std::abs(got.get_double(i) - want.get_double(i));
      if (changes[i] && distance > allowed && distance <= largest_change + allowed) {
        mended.set_double(i, want.get_double(i));
        ++judgement.excused;
      }
    }
    if (judgement.excused > std::max(kFewElements, result.count() / 10))
      return {compare(name, got, want), got};
    judgement.difference = compare(name, mended, want);
    judgement.mended = mended;
  }
  return judgement;
}

}  // namespace vkfuse
