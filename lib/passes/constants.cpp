#include "passes/constants.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "reference/reference.hpp"

namespace vkfuse::passes {
namespace {

constexpr size_t kSmallConstantBytes = 256;

// Each part carries its length, so that different lists never give the same text.
template <typename T>
void append(std::string& text, const T* items, size_t count) {
  text.append(reinterpret_cast<const char*>(&count), sizeof count);
  if (count > 0) text.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

template <typename T>
void append(std::string& text, const T& item) {
  if constexpr (requires { item.size(); }) {
    append(text, item.data(), item.size());
  } else {
    append(text, &item, 1);
  }
}

}  // namespace

Tensor compute(std::string_view op, const std::vector<Tensor>& inputs, Attrs attrs) {
  Node node{.op = std::string(op), .outputs = {"result"}, .attrs = std::move(attrs)};
  std::vector<const Tensor*> values;
  for (const Tensor& input : inputs) {
    node.inputs.push_back("input" + std::to_string(values.size()));
    values.push_back(&input);
  }
  return evaluate_node(node, values)[0];
}

bool has_only_constant_inputs(const Editor& editor, const Node& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(),
                     [&](const std::string& input) { return input.empty() || editor.constant(input); });
}

std::vector<Tensor> evaluate(const Editor& editor, const Node& node) {
  std::vector<const Tensor*> values;
  values.reserve(node.inputs.size());
  for (const std::string& input : node.inputs) values.push_back(editor.constant(input));
  return evaluate_node(node, values);
}

void fold(Editor& editor, const Node& node, const std::vector<Tensor>& results) {
  std::vector<Editor::Replacement> replacements;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.has_output(i)) replacements.push_back({node.outputs[i], editor.build().constant(results[i])});
  }
  editor.replace(replacements, "folded '" + replacements[0].value + "' to a constant");
}

std::optional<double> scalar_of(const Editor& editor, const std::string& value) {
  const Tensor* tensor = editor.constant(value);
  if (!tensor || tensor->count() != 1) return std::nullopt;
  return tensor->get_double(0);
}

std::optional<double> uniform_value(const Editor& editor, const std::string& value) {
  const Tensor* tensor = editor.constant(value);
  if (!tensor || tensor->count() == 0) return std::nullopt;
  const std::span<const std::byte> bytes = tensor->bytes();
  const size_t step = size_of(tensor->dtype());
  if (std::memcmp(bytes.data(), bytes.data() + step, bytes.size() - step) != 0) return std::nullopt;
  return tensor->get_double(0);
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double magnitude = std::abs(tensor.get_double(i));
    if (!(magnitude <= largest)) largest = std::isnan(magnitude) ? HUGE_VAL : magnitude;
  }
  return largest;
}

bool varies_only_along(const Shape& shape, const Shape& target, size_t first, size_t last) {
  if (shape.size() > target.size()) return false;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = target.size() - shape.size() + i;
    if (shape[i] != 1 && (axis < first || axis > last || shape[i] != target[axis])) return false;
  }
  return true;
}

std::string signature(const Editor& editor, const Node& node) {
  std::string text;
  append(text, node.op);
  text += node.keep_fp32 ? 'K' : 'k';
  for (const std::string& output : node.outputs) text += output.empty() ? 'o' : 'O';
  for (const std::string& input : node.inputs) {
    const Tensor* tensor = editor.constant(input);
    if (tensor && tensor->bytes().size() <= kSmallConstantBytes) {
      text += 'C';
      append(text, tensor->dtype());
      append(text, tensor->shape());
      append(text, tensor->bytes());
    } else {
      text += 'I';
      append(text, input);
    }
  }
  for (const auto& [key, attr] : node.attrs) {
    text += static_cast<char>('0' + attr.index());
    append(text, key);
    std::visit([&](const auto& item) { append(text, item); }, attr);
  }
  return text;
}

}  // namespace vkfuse::passes
