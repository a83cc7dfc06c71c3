#include "graph/schema.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/ops/families.hpp"

namespace vkfuse {
namespace {

std::vector<Schema> collect_schemas() {
  std::vector<Schema> schemas;
  for (const auto family : {attention_ops, einsum_ops, elementwise_ops, generator_ops, indexing_ops,
                            matrix_ops, norm_ops, reduction_ops, reshaping_ops, sampling_ops, view_ops,
                            window_ops, host_ops, patch_ops, quantized_ops, recurrence_ops, signal_ops}) {
    for (Schema& schema : family()) schemas.push_back(std::move(schema));
  }
  std::sort(schemas.begin(), schemas.end(), [](const Schema& a, const Schema& b) { return a.name < b.name; });
  return schemas;
}

std::string count_text(size_t least, size_t most, std::string_view noun) {
  if (most == kAnyCount) return fmt::format("{} or more {}s", least, noun);
  if (least != most) return fmt::format("{} to {} {}s", least, most, noun);
  return fmt::format("{} {}{}", least, noun, least == 1 ? "" : "s");
}

void check_counts(const Node& node, const Schema& schema) {
  if (node.inputs.size() < schema.min_inputs || node.inputs.size() > schema.max_inputs) {
    invalid("it takes {}, but has {}", count_text(schema.min_inputs, schema.max_inputs, "input"),
            node.inputs.size());
  }
  const size_t required = schema.max_inputs == kAnyCount ? node.inputs.size() : schema.min_inputs;
  for (size_t i = 0; i < required; ++i) {
    if (!node.has_input(i)) invalid("input {} is required, but is left out", i);
  }
  if (node.outputs.empty() || node.outputs.size() > schema.max_outputs) {
    invalid("it gives {}, but has {}", count_text(1, schema.max_outputs, "output"), node.outputs.size());
  }
  if (std::all_of(node.outputs.begin(), node.outputs.end(), [](const auto& name) { return name.empty(); })) {
    invalid("none of its outputs has a name");
  }
}

const AttrSchema& attr_schema(const Schema& schema, std::string_view key) {
  Names known;
  for (const AttrSchema& attr : schema.attrs) {
    if (attr.name == key) return attr;
    known.emplace_back(attr.name);
  }
  std::string advice = did_you_mean(key, known);
  if (advice.empty()) advice = known.empty() ? "; it takes none" : "; it takes " + join(known, ", ");
  invalid("unknown attribute '{}'{}", key, advice);
}

void check_choice(const AttrSchema& attr, const std::string& value) {
  if (attr.choices.empty() || std::count(attr.choices.begin(), attr.choices.end(), value) > 0) return;
  invalid("attribute '{}' is '{}', but must be one of {}", attr.name, value,
          join(Names(attr.choices.begin(), attr.choices.end()), ", "));
}

// The node's own accessors throw for a value of another type.
void check_attr(const Node& node, const AttrSchema& attr, const Attr& value) {
  switch (attr.type) {
    case AttrType::integer: node.int_attr(attr.name, 0); break;
    case AttrType::number: node.float_attr(attr.name, 0); break;
    case AttrType::string: check_choice(attr, node.string_attr(attr.name, "")); break;
    case AttrType::integers: node.ints_attr(attr.name); break;
    case AttrType::numbers:
      if (!std::holds_alternative<Ints>(value) && !std::holds_alternative<std::vector<double>>(value)) {
        invalid("attribute '{}' must be a list of numbers", attr.name);
      }
  }
}

}  // namespace

NodeView::NodeView(const Node& node, const Graph& graph) : node_(&node) {
  for (const std::string& input : node.inputs) {
    types_.push_back(input.empty() ? nullptr : &graph.type_of(input));
    values_.push_back(input.empty() ? nullptr : graph.constant(input));
  }
}

NodeView::NodeView(const Node& node, std::vector<const TensorType*> types, std::vector<const Tensor*> values)
    : node_(&node), types_(std::move(types)), values_(std::move(values)) {}

const TensorType& NodeView::type(size_t input) const {
  if (input >= types_.size() || !types_[input]) invalid("input {} is required, but is left out", input);
  return *types_[input];
}

const Tensor& NodeView::value(size_t input) const {
  if (const Tensor* tensor = known(input)) return *tensor;
  if (!node_->has_input(input)) invalid("input {} is required, but is left out", input);
  unsupported("'{}' must be known before the run, but depends on data", name(input));
}

bool Schema::is_static(size_t input) const {
  return std::find(static_inputs.begin(), static_inputs.end(), input) != static_inputs.end();
}

bool Schema::is_type_only(size_t input) const {
  return std::find(type_only_inputs.begin(), type_only_inputs.end(), input) != type_only_inputs.end();
}

const std::vector<Schema>& all_schemas() {
  static const std::vector<Schema> schemas = collect_schemas();
  return schemas;
}

const Schema* find_schema(std::string_view op) {
  const std::vector<Schema>& schemas = all_schemas();
  const auto found = std::partition_point(schemas.begin(), schemas.end(),
                                          [&](const Schema& schema) { return schema.name < op; });
  return found != schemas.end() && found->name == op ? &*found : nullptr;
}

const Schema& schema_of(std::string_view op) {
  if (const Schema* schema = find_schema(op)) return *schema;
  Names known;
  for (const Schema& schema : all_schemas()) known.emplace_back(schema.name);
  const std::string advice = did_you_mean(op, known);
  invalid("unknown op '{}'{}", op, advice.empty() ? "; `vkfuse ops` lists the known ones" : advice);
}

void check_node(const Node& node) {
  if (node.is_group()) return;
  const Schema& schema = schema_of(node.op);
  check_counts(node, schema);
  for (const auto& [key, value] : node.attrs) check_attr(node, attr_schema(schema, key), value);
}

std::string choice_of(const Node& node, std::string_view attr) {
  return node.string_attr(attr, attr_schema(schema_of(node.op), attr).choices.at(0));
}

Names data_inputs(const Node& node) {
  Names names;
  const Schema* schema = find_schema(node.op);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const bool unread = schema != nullptr && (schema->is_static(i) || schema->is_type_only(i));
    if (node.has_input(i) && !unread) names.push_back(node.inputs[i]);
  }
  return names;
}

}  // namespace vkfuse
