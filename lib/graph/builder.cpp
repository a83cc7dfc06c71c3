#include "graph/builder.hpp"

#include <algorithm>
#include <span>
#include <unordered_set>

#include "base/error.hpp"

namespace vkfuse {
namespace {

void drop_trailing_blanks(Names& names) {
  while (!names.empty() && names.back().empty()) names.pop_back();
}

void check_limits(const TensorType& type) {
  if (type.rank() > kMaxRank) invalid("it needs a tensor of rank {}; the limit is {}", type.rank(), kMaxRank);
  element_count(type.shape);
}

// The schema of a node that passes the checks that all ops share.
const Schema& checked_schema(const NodeView& view) {
  const Node& node = view.node();
  check_node(node);
  const Schema& schema = schema_of(node.op);
  if (schema.refuse) schema.refuse(view);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.has_input(i)) check_limits(view.type(i));
  }
  return schema;
}

std::vector<TensorType> primitive_types(const Schema& schema, const NodeView& view) {
  std::vector<TensorType> types = schema.infer(view);
  types.resize(view.node().outputs.size());
  for (const TensorType& type : types) check_limits(type);
  return types;
}

void rename(Names& names, const std::unordered_map<std::string, std::string>& new_names) {
  for (std::string& name : names) {
    if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
  }
}

}  // namespace

void Builder::derive_from(const Node& node) {
  origin_ = {node.has_output(0) ? node.outputs[0] : node.label(), node.sources(), node.keep_fp32};
}

bool Builder::add_node(Node node) {
  const Origin outer = std::move(origin_);
  derive_from(node);
  const std::string place = describe(node);
  // Reserved, so that no fresh name takes one of them.
  for (const std::string& output : node.outputs) {
    if (!output.empty()) graph_->types.try_emplace(output);
  }
  try {
    const bool lowered = emit(std::move(node));
    origin_ = outer;
    return lowered;
  } catch (const Error& error) {
    origin_ = outer;
    throw error.within(place);
  }
}

std::string Builder::add(std::string_view op, Names inputs, Attrs attrs) {
  std::string output = fresh_name();
  emit({std::string(op),
        std::move(inputs),
        {output},
        std::move(attrs),
        {},
        {},
        origin_.sources,
        origin_.keep_fp32});
  return output;
}

bool Builder::emit(Node node) {
  const NodeView view(node, *graph_);
  const Schema& schema = checked_schema(view);
  const size_t first_node = nodes_.size();
  if (const Names results = schema.lower ? schema.lower(view, *this) : Names{}; !results.empty()) {
    name_results(node, results, first_node);
    return true;
  }
  std::vector<TensorType> types = primitive_types(schema, view);
  for (size_t i = 0; i < types.size(); ++i) {
    if (node.has_output(i)) graph_->types[node.outputs[i]] = std::move(types[i]);
  }
  drop_trailing_blanks(node.inputs);
  drop_trailing_blanks(node.outputs);
  nodes_.push_back(std::move(node));
  return false;
}

// A result that the lowering made takes the output's name. Any other, such as an input, is copied to it.
void Builder::name_results(const Node& node, const Names& results, size_t first_node) {
  std::unordered_set<std::string> made;
  for (const Node& added : std::span(nodes_).subspan(first_node)) {
    made.insert(added.outputs.begin(), added.outputs.end());
  }
  std::unordered_map<std::string, std::string> new_names;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    const std::string& result = results.at(i);
    new_names[made.erase(result) > 0 ? result : add("copy", {result})] = node.outputs[i];
  }
  for (Node& added : std::span(nodes_).subspan(first_node)) {
    rename(added.inputs, new_names);
    rename(added.outputs, new_names);
  }
  for (const auto& [from, to] : new_names)
    graph_->types[to] = std::move(graph_->types.extract(from).mapped());
}

std::string Builder::constant(Tensor value) {
  std::string name = fresh_name();
  graph_->constants.emplace(name, std::move(value));
  return name;
}

std::string Builder::scalar_like(const std::string& like, double value) {
  return constant(Tensor::scalar(type(like).dtype, value));
}

std::string Builder::reshape(const std::string& value, const Shape& shape) {
  if (type(value).shape == shape) return value;
  Attrs attrs;
  if (std::count(shape.begin(), shape.end(), 0) > 0) attrs["allowzero"] = int64_t{1};
  return add("reshape", {value, list(shape)}, std::move(attrs));
}

std::string Builder::transpose(const std::string& value, const Ints& permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) return value;
  return add("transpose", {value}, {{"perm", permutation}});
}

std::string Builder::broadcast(const std::string& value, const Shape& shape) {
  return type(value).shape == shape ? value : add("copy", {value}, {{"shape", shape}});
}

std::string Builder::cast(const std::string& value, DType dtype) {
  return type(value).dtype == dtype ? value : add("copy", {value}, {{"dtype", std::string(name_of(dtype))}});
}

std::string Builder::slice(const std::string& value, size_t axis, int64_t begin, int64_t end) {
  if (begin == 0 && end == shape(value).at(axis)) return value;
  return add("slice", {value, list({begin}), list({end}), list({static_cast<int64_t>(axis)})});
}

std::string Builder::fresh_name() {
  size_t& suffix = last_suffix_[origin_.stem];
  while (true) {
    std::string name = fmt::format("{}.{}", origin_.stem, ++suffix);
    if (!graph_->types.contains(name) && !graph_->constants.contains(name)) return name;
  }
}

std::vector<Node> Builder::take_nodes() { return std::exchange(nodes_, {}); }

std::vector<Node> lower_node(const Node& node, Graph& graph) {
  Builder builder(graph);
  builder.add_node(node);
  return builder.take_nodes();
}

Graph lower_alone(const NodeView& view) {
  const Node& node = view.node();
  Graph graph;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (const Tensor* value = view.known(i)) {
      graph.constants.emplace(view.name(i), *value);
    } else if (node.has_input(i)) {
      graph.types.emplace(view.name(i), view.type(i));
    }
  }
  graph.nodes = lower_node(node, graph);
  return graph;
}

std::vector<TensorType> output_types(const NodeView& view) {
  const Node& node = view.node();
  if (const Schema* schema = find_schema(node.op); schema && schema->lower) {
    const Graph lowered = lower_alone(view);
    std::vector<TensorType> types;
    types.reserve(node.outputs.size());
    for (const std::string& output : node.outputs) {
      types.push_back(output.empty() ? TensorType{} : lowered.type_of(output));
    }
    return types;
  }
  try {
    return primitive_types(checked_schema(view), view);
  } catch (const Error& error) {
    throw error.within(describe(node));
  }
}

}  // namespace vkfuse
