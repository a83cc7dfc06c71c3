#include "graph/graph.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <unordered_set>

#include "base/error.hpp"

namespace vkfuse {
namespace {

using NameSet = std::unordered_set<std::string>;

template <typename T>
const T* find_attr(const Node& node, std::string_view key, std::string_view expected) {
  const auto found = node.attrs.find(key);
  if (found == node.attrs.end()) return nullptr;
  if (const T* value = std::get_if<T>(&found->second)) return value;
  invalid("attribute '{}' must be {}", key, expected);
}

void define(NameSet& defined, const std::string& name) {
  if (!defined.insert(name).second) invalid("'{}' is defined twice", name);
}

// A node on a cycle, found by walking back through nodes that still wait for an input.
const Node& node_on_cycle(const std::vector<Node>& nodes, const std::vector<size_t>& waiting,
                          const std::unordered_map<std::string, size_t>& producers) {
  std::vector<bool> seen(nodes.size());
  size_t at = std::find_if(waiting.begin(), waiting.end(), [](size_t n) { return n > 0; }) - waiting.begin();
  while (!seen[at]) {
    seen[at] = true;
    for (const std::string& input : nodes[at].inputs) {
      if (const auto from = producers.find(input); from != producers.end() && waiting[from->second] > 0) {
        at = from->second;
        break;
      }
    }
  }
  return nodes[at];
}

// Sorts nodes that may read `given` and each other's outputs, and returns the names that they produce.
NameSet sort_scope(std::vector<Node>& nodes, const NameSet& given) {
  std::unordered_map<std::string, size_t> producers;
  NameSet produced;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) {
      if (output.empty()) continue;
      if (given.contains(output) || !produced.insert(output).second) {
        invalid("{}: '{}' is defined twice", describe(nodes[i]), output);
      }
      producers[output] = i;
    }
  }
  std::vector<size_t> waiting(nodes.size());
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& input : nodes[i].inputs) {
      if (const auto from = producers.find(input); from != producers.end()) {
        readers[from->second].push_back(i);
        ++waiting[i];
      } else if (!input.empty() && !given.contains(input)) {
        Names known(given.begin(), given.end());
        known.insert(known.end(), produced.begin(), produced.end());
        std::sort(known.begin(), known.end());
        invalid("{}: nothing defines its input '{}'{}", describe(nodes[i]), input,
                did_you_mean(input, known));
      }
    }
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < nodes.size()) {
    invalid("{} depends on its own output: the graph has a cycle",
            describe(node_on_cycle(nodes, waiting, producers)));
  }
  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  for (const size_t i : order) sorted.push_back(std::move(nodes[i]));
  nodes = std::move(sorted);
  return produced;
}

// `defined` holds every name in the graph so far: a body's own names must be new ones.
void sort_body(Node& group, NameSet& defined) {
  for (const Node& node : group.body) {
    if (node.is_group()) invalid("{}: a group may not hold another group", describe(group));
  }
  NameSet produced = sort_scope(group.body, NameSet(group.inputs.begin(), group.inputs.end()));
  for (const std::string& output : group.outputs) {
    if (produced.erase(output) == 0) invalid("{}: its body does not produce '{}'", describe(group), output);
  }
  for (const std::string& name : produced) define(defined, name);
}

}  // namespace

int64_t Node::int_attr(std::string_view key, int64_t fallback) const {
  const auto* value = find_attr<int64_t>(*this, key, "an integer");
  return value ? *value : fallback;
}

double Node::float_attr(std::string_view key, double fallback) const {
  if (const auto found = attrs.find(key); found != attrs.end()) {
    if (const auto* integer = std::get_if<int64_t>(&found->second)) return static_cast<double>(*integer);
  }
  const auto* value = find_attr<double>(*this, key, "a number");
  return value ? *value : fallback;
}

std::string Node::string_attr(std::string_view key, std::string_view fallback) const {
  const auto* value = find_attr<std::string>(*this, key, "a string");
  return value ? *value : std::string(fallback);
}

Ints Node::ints_attr(std::string_view key, Ints fallback) const {
  if (const auto* value = find_attr<Ints>(*this, key, "a list of integers")) return *value;
  return fallback;
}

const std::string& Node::label() const {
  if (!name.empty()) return name;
  const auto named = std::find_if(outputs.begin(), outputs.end(), [](const auto& o) { return !o.empty(); });
  return named == outputs.end() ? op : *named;
}

Names Node::sources() const { return origins.empty() ? Names{label()} : origins; }

std::string describe(const Node& node) {
  return fmt::format("node '{}' ({})", node.origins.empty() ? node.label() : node.origins[0], node.op);
}

const TensorType& Graph::type_of(const std::string& value) const {
  if (const Tensor* tensor = constant(value)) return tensor->type();
  const auto found = types.find(value);
  if (found == types.end()) invalid("the type of '{}' is not known", value);
  return found->second;
}

const Tensor* Graph::constant(const std::string& value) const {
  const auto found = constants.find(value);
  return found == constants.end() ? nullptr : &found->second;
}

void sort_nodes(Graph& graph) {
  NameSet defined;
  for (const auto& [name, tensor] : graph.constants) defined.insert(name);
  for (const Input& input : graph.inputs) {
    if (input.name.empty()) invalid("an input has no name");
    define(defined, input.name);
    if (!input.default_value.empty() && !graph.constant(input.default_value)) {
      invalid("input '{}': its default '{}' is not a constant", input.name, input.default_value);
    }
  }
  defined.merge(sort_scope(graph.nodes, defined));
  if (graph.outputs.empty()) invalid("the graph has no outputs");
  for (const std::string& output : graph.outputs) {
    if (!defined.contains(output)) {
      invalid("nothing defines the output '{}'{}", output,
              did_you_mean(output, Names(defined.begin(), defined.end())));
    }
  }
  for (Node& node : graph.nodes) {
    if (node.is_group()) sort_body(node, defined);
  }
}

std::vector<Node> open_groups(std::vector<Node> nodes) {
  std::vector<Node> opened;
  opened.reserve(nodes.size());
  for (Node& node : nodes) {
    for (Node& inner : node.body) {
      inner.keep_fp32 = inner.keep_fp32 || node.keep_fp32;
      opened.push_back(std::move(inner));
    }
    if (!node.is_group()) opened.push_back(std::move(node));
  }
  return opened;
}

std::vector<const Node*> flattened(const std::vector<Node>& nodes) {
  std::vector<const Node*> order;
  for (const Node& node : nodes) {
    for (const Node& inner : node.body) order.push_back(&inner);
    if (!node.is_group()) order.push_back(&node);
  }
  return order;
}

}  // namespace vkfuse
