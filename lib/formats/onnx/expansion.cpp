#include "formats/onnx/expansion.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"

namespace vkfuse::onnx {

const std::string& Expansion::input(size_t index) {
  if (!has(index)) invalid("input {} is missing", index + 1);
  read_inputs_.insert(index);
  return node_->inputs[index];
}

int64_t Expansion::integer(const char* key, std::optional<int64_t> fallback) {
  if (!fallback && !node_->has_attr(key)) invalid("attribute '{}' is missing", key);
  return node_->int_attr(*read_attrs_.insert(key).first, fallback.value_or(0));
}

double Expansion::number(const char* key, double fallback) {
  return node_->float_attr(*read_attrs_.insert(key).first, fallback);
}

std::string Expansion::text(const char* key, std::string_view fallback) {
  return node_->string_attr(*read_attrs_.insert(key).first, fallback);
}

Ints Expansion::integers(const char* key) { return node_->ints_attr(*read_attrs_.insert(key).first); }

std::vector<double> Expansion::numbers(const char* key) {
  if (!node_->has_attr(*read_attrs_.insert(key).first)) return {};
  const auto* values = std::get_if<std::vector<double>>(&node_->attrs.at(key));
  if (!values) invalid("attribute '{}' must be a list of numbers", key);
  return *values;
}

Attrs Expansion::attrs(std::initializer_list<const char*> keys) {
  Attrs found;
  for (const char* key : keys) {
    if (node_->has_attr(*read_attrs_.insert(key).first)) found[key] = node_->attrs.at(key);
  }
  return found;
}

void Expansion::finish(const Names& results) {
  for (const auto& [key, value] : node_->attrs) {
    if (!read_attrs_.contains(key)) unsupported("its attribute '{}'", key);
  }
  for (size_t i = 0; i < node_->inputs.size(); ++i) {
    if (has(i) && !read_inputs_.contains(i)) unsupported("its input {}", i + 1);
  }
  for (size_t i = 0; i < node_->outputs.size(); ++i) {
    if (!node_->has_output(i)) continue;
    if (i >= results.size() || results[i].empty()) unsupported("its output {}", i + 1);
    draft_->append({.op = "identity",
                    .inputs = {results[i]},
                    .outputs = {node_->outputs[i]},
                    .origins = {node_->label()}});
  }
}

std::string Expansion::floats(const std::vector<double>& values) const {
  return draft_->constant(Tensor::from_doubles({DType::float32, {std::ssize(values)}}, values));
}

std::string Expansion::like(const std::string& x, double value) const {
  return add("cast_like", {draft_->constant(Tensor::scalar(DType::float64, value)), x});
}

std::string Expansion::cast(const std::string& x, DType dtype) const {
  return add("copy", {x}, {{"dtype", std::string(name_of(dtype))}});
}

std::string Expansion::size(const std::string& x, int64_t axis) const {
  return add("gather", {add("shape", {x}), list({axis})});
}

std::string Expansion::shape(const std::vector<Extent>& parts) const {
  Names lists;
  Ints numbers;
  for (const Extent& part : parts) {
    if (const auto* value = std::get_if<int64_t>(&part)) {
      numbers.push_back(*value);
      continue;
    }
    if (!numbers.empty()) lists.push_back(list(std::exchange(numbers, {})));
    lists.push_back(std::get<std::string>(part));
  }
  if (!numbers.empty() || lists.empty()) lists.push_back(list(numbers));
  return concat(lists, 0);
}

std::string Expansion::count(const std::string& size) const {
  return add("range", {scalar(0), reshape(size, {}), scalar(1)});
}

std::string Expansion::slice(const std::string& x, int64_t axis, const Extent& begin,
                             const Extent& end) const {
  return add("slice", {x, shape({begin}), shape({end}), list({axis})});
}

std::string Expansion::pick(const std::string& x, int64_t axis, int64_t place) const {
  return add("squeeze", {slice(x, axis, place, place == -1 ? INT64_MAX : place + 1), list({axis})});
}

std::string Expansion::concat(Names parts, int64_t axis) const {
  return parts.size() == 1 ? parts[0] : add("concat", std::move(parts), {{"axis", axis}});
}

std::string Expansion::reduce(const char* op, const std::string& x, const Ints& axes) const {
  return add(op, {x, list(axes)}, {{"keepdims", 0}});
}

std::string Expansion::has_rank(const std::string& x, int64_t rank) const {
  return add("equal", {add("size", {add("shape", {x})}), scalar(rank)});
}

bool expand_operator(Draft& draft, const Node& node) {
  static const auto table = [] {
    std::map<std::string_view, Expander> all;
    for (const auto family : {attention_expanders, classical_expanders, fused_expanders, quantized_expanders,
                              recurrent_expanders, standard_expanders}) {
      for (const Expander& expander : family()) all[expander.op] = expander;
    }
    return all;
  }();
  const auto found = table.find(node.op);
  if (found == table.end()) return false;
  Expansion expansion(draft, node);
  expansion.finish(found->second.expand(expansion));
  return true;
}

}  // namespace vkfuse::onnx
