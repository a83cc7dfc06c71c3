#include "plan/facts.hpp"

#include <array>
#include <bit>

#include "base/threads.hpp"
#include "graph/schema.hpp"
#include "graph/whole_numbers.hpp"
#include "plan/underflow.hpp"

namespace vkfuse {
namespace {

constexpr size_t kBytesForAThread = 4 << 20;

// A NaN counts as more than any number.
double magnitude_of(const Tensor& constant) {
  if (constant.dtype() != DType::float32)
    return is_float(constant.dtype()) ? magnitude_of(constant.cast(DType::float32)) : 0;
  const std::span<const int32_t> words = constant.values<int32_t>();
  constexpr size_t kLanes = 16;  // a fixed count, which the compiler vectorizes
  std::array<int32_t, kLanes> largest{};
  const auto take = [&](size_t lane, int32_t word) {
    largest[lane] = std::max(largest[lane], word & INT32_MAX);
  };
  size_t at = 0;
  for (; at + kLanes <= words.size(); at += kLanes) {
    for (size_t i = 0; i < kLanes; ++i) take(i, words[at + i]);
  }
  for (; at < words.size(); ++at) take(0, words[at]);
  return std::bit_cast<float>(std::min(std::ranges::max(largest), 0x7f800000));
}

// The constants that all their readers read as `accepts` allows, given the node and the input's number.
std::unordered_set<std::string> constants_read_only(const Graph& graph,
                                                    const std::function<bool(const Node&, size_t)>& accepts) {
  std::unordered_set<std::string> accepted;
  std::unordered_set<std::string> refused;
  for (const Node* node : flattened(graph.nodes)) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (graph.constant(node->inputs[i])) (accepts(*node, i) ? accepted : refused).insert(node->inputs[i]);
    }
  }
  std::erase_if(accepted, [&](const std::string& name) { return refused.contains(name); });
  return accepted;
}

std::unordered_set<std::string> whole_products(const Graph& graph) {
  std::unordered_map<std::string_view, const Node*> producers;
  const ProducerOf producer = [&](const std::string& value) { return producers[value]; };
  std::unordered_set<std::string> results;
  for (const Node* node : flattened(graph.nodes)) {
    if (multiplies_whole_numbers(*node, graph, producer)) results.insert(node->outputs[0]);
    producers[node->outputs[0]] = node;
  }
  return results;
}

bool is_table(const Node& node, size_t input) { return input == 0 && has_trait(node, trait::kGathers); }
bool is_weights(const Node& node, size_t input) { return input == 1 && node.op == "mat_mul"; }

}  // namespace

ValueFacts facts_of(const Graph& graph, const ValueBounds& bounds) {
  ValueFacts facts{.gradual = gradual_values(graph, bounds), .whole_products = whole_products(graph)};
  std::vector<const std::string*> names;
  size_t bytes = 0;
  for (const auto& [name, tensor] : graph.constants) {
    names.push_back(&name);
    facts.digests[name];
    facts.magnitudes[name];
    bytes += tensor.bytes().size();
  }
  Workers(bytes / kBytesForAThread).for_each(names.size(), [&](size_t i) {
    const Tensor& tensor = graph.constants.at(*names[i]);
    facts.digests.at(*names[i]) = digest_of(tensor);
    facts.magnitudes.at(*names[i]) = magnitude_of(tensor);
  });
  const auto tables = constants_read_only(graph, is_table);
  const auto weights = constants_read_only(graph, is_weights);
  for (const std::string& name : constants_read_only(
           graph, [](const Node&node, size_t i) { return is_table(node, i) || is_weights(node, i); })) {
    if (!tables.contains(name) && !weights.contains(name) && graph.shape_of(name).size() == 2)
      facts.tied.insert(name);
  }
  return facts;
}

void add_precision(ValueFacts& facts, const Graph& graph, const PrecisionPlan& precision) {
  facts.half_limit = [&precision](const std::string& value) { return precision.limit_of(value); };
  facts.half_tables = constants_read_only(graph, [&](const Node& node, size_t input) {
    return is_table(node, input) ? precision.reads_halves(node)
                                 : is_weights(node, input) && facts.tied.contains(node.inputs[input]);
  });
}

bool add_packings(ValueFacts& facts, const Drafts& drafts) {
  for (const Draft& draft : drafts.steps) {
    for (const auto& [constant, matrix] : draft.kernel.matrices) {
      if (matrix.packing.storage == Storage::f32 || facts.half_tables.contains(constant))
        facts.packed.emplace(constant, matrix);
    }
  }
  return !facts.packed.empty();
}

}  // namespace vkfuse
