#include "formats/onnx/draft.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/schema.hpp"

namespace vkfuse::onnx {

std::string Draft::fresh_name(const std::string& stem) {
  std::string name = stem;
  while (!taken_.insert(name).second) name = fmt::format("{}.{}", stem, ++last_suffix_[stem]);
  return name;
}

void Draft::define_constant(const std::string& name, Tensor value) {
  if (name.empty()) invalid("a constant has no name");
  if (!graph_.constants.emplace(name, std::move(value)).second) invalid("'{}' is defined twice", name);
}

std::string Draft::constant(Tensor value) {
  std::string name = fresh_name(label_ + ".constant");
  define_constant(name, std::move(value));
  return name;
}

std::string Draft::add(std::string op, Names inputs, Attrs attrs) {
  std::string output = fresh_name(label_ + "." + op);
  append({.op = std::move(op),
          .inputs = std::move(inputs),
          .outputs = {output},
          .attrs = std::move(attrs),
          .origins = {label_}});
  return output;
}

std::optional<int64_t> Draft::packed_bits(const std::string& name) const {
  const auto found = packed_bits_.find(name);
  return found == packed_bits_.end() ? std::nullopt : std::optional(found->second);
}

void Draft::append(Node node) {
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  check_node(node);
  if (!has_trait(node, trait::kOnHost) &&
      std::all_of(node.inputs.begin(), node.inputs.end(),
                  [&](const auto& name) { return name.empty() || is_fixed(name); }))
    fixed_.insert(node.outputs.begin(), node.outputs.end());
  graph_.nodes.push_back(std::move(node));
}

}  // namespace vkfuse::onnx
