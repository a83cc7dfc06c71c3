#include "script/host_value.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/geometry.hpp"
#include "script/selection.hpp"

namespace vkfuse {
namespace {

// With what the item itself takes, so that empty ones count too.
size_t held_bytes(const Tensor& item) { return item.bytes().size() + 256; }

int64_t place_in(std::span<const Tensor> items, const HostValue& position, bool may_be_end = false) {
  if (position.tensor().count() != 1)
    invalid("its position is {}, not one value", to_string(position.tensor().type()));
  const int64_t at = position.tensor().get_int(0);
  if (at < -std::ssize(items) || at >= std::ssize(items) + (may_be_end ? 1 : 0))
    invalid("position {} is past the end of a sequence of {}", at, items.size());
  return at < 0 ? at + std::ssize(items) : at;
}

HostValue split_to_sequence(const Node& node, const Tensor& whole, const Tensor* split) {
  const auto axis = static_cast<int64_t>(normalize_axis(node.int_attr("axis", 0), whole.shape().size()));
  const Shape& shape = whole.shape();
  const size_t inner = element_count({shape.begin() + axis + 1, shape.end()}) * size_of(whole.dtype());
  std::vector<Tensor> items;
  size_t begin = 0;
  for (const int64_t size : sequence_sizes(shape[axis], split)) {
    Shape own = shape;
    own[axis] = size;
    if (!split && node.int_attr("keepdims", 1) == 0) own.erase(own.begin() + axis);
    const std::span<std::byte> bytes = items.emplace_back(TensorType{whole.dtype(), own}).writable_bytes();
    for (size_t row = 0, run = size * inner; row * run < bytes.size(); ++row)
      copy_bytes(whole.bytes().subspan((row * shape[axis] + begin) * inner, run), &bytes[row * run]);
    begin += size;
  }
  return HostValue(std::move(items));
}

Tensor concat_from_sequence(const Node& node, std::span<const Tensor> items) {
  if (items.empty()) invalid("its sequence is empty");
  const bool stacks = node.int_attr("new_axis", 0) != 0;
  const size_t rank = items[0].shape().size() + (stacks ? 1 : 0);
  const auto axis = static_cast<ptrdiff_t>(normalize_axis(node.int_attr("axis", 0), rank));
  const auto others = [&](Shape shape) {
    if (stacks && shape.size() + 1 == rank) shape.insert(shape.begin() + axis, 0);
    if (shape.size() == rank) shape[axis] = 0;
    return shape;
  };
  TensorType type{items[0].dtype(), others(items[0].shape())};
  for (const Tensor& item : items) {
    if (item.dtype() != type.dtype || item.shape().size() != items[0].shape().size() ||
        others(item.shape()) != others(items[0].shape()))
      invalid("its items {} and {} do not go together", to_string(items[0].type()), to_string(item.type()));
    type.shape[axis] += stacks ? 1 : item.shape()[axis];
  }
  Tensor whole(type);
  const auto rows = static_cast<size_t>(element_count({type.shape.begin(), type.shape.begin() + axis}));
  std::byte* next = whole.writable_bytes().data();
  for (size_t row = 0; row < rows && whole.count() > 0; ++row) {
    for (const Tensor& item : items)
      next = copy_bytes(item.bytes().subspan(row * (item.bytes().size() / rows), item.bytes().size() / rows),
                        next);
  }
  return whole;
}

HostValue of_sequence(const Node& node, const std::vector<const HostValue*>& inputs) {
  const std::span<const Tensor> items = inputs[0]->items();
  if (node.op == "sequence_length") return Tensor::list({std::ssize(items)}).reshaped({});
  if (node.op == "concat_from_sequence")
    return items.empty() && node.has_input(1) ? *inputs[1] : concat_from_sequence(node, items);
  if (node.op == "sequence_at") {
    const int64_t at = place_in(items, *inputs[1]);
    return items[node.int_attr("from_end", 0) != 0 ? std::ssize(items) - 1 - at : at];
  }
  if (node.op == "sequence_insert" && !node.has_input(2)) return inputs[0]->appended(inputs[1]->tensor());
  std::vector<Tensor> changed(items.begin(), items.end());
  if (node.op == "sequence_insert") {
    changed.insert(changed.begin() + place_in(items, *inputs[2], true), inputs[1]->tensor());
  } else {
    changed.erase(changed.begin() + place_in(items, node.has_input(1) ? *inputs[1] : Tensor::list({-1})));
  }
  return HostValue(std::move(changed));
}

}  // namespace

void check_host_bytes(size_t bytes) {
  if (bytes > kLargestHostBytes)
    invalid("the data asks for a value of {} bytes; the limit is {}", bytes, kLargestHostBytes);
}

HostValue::HostValue(std::vector<Tensor> items)
    : items_(std::make_shared<std::vector<Tensor>>(std::move(items))), count_(items_->size()) {
  for (const Tensor& item : *items_) bytes_ += held_bytes(item);
  check_host_bytes(bytes_);
}

const Tensor& HostValue::tensor() const {
  if (!tensor_)
    unsupported("it is {} where a tensor is needed", items_ ? "a sequence" : "an empty optional value");
  return *tensor_;
}

std::span<const Tensor> HostValue::items() const {
  if (!items_) invalid("it needs a sequence");
  return std::span(*items_).first(count_);
}

HostValue HostValue::appended(const Tensor& item) const {
  const std::span<const Tensor> own = items();
  HostValue longer = own.size() == items_->size() ? *this : HostValue(std::vector(own.begin(), own.end()));
  check_host_bytes(longer.bytes_ += held_bytes(item));
  longer.items_->push_back(item);
  ++longer.count_;
  return longer;
}

std::vector<HostValue> evaluate_on_host(const Node& node, const std::vector<const HostValue*>& inputs) {
  if (node.op.starts_with("optional")) {
    const HostValue value = node.has_input(0) ? *inputs[0] : HostValue();
    if (node.op == "optional_has_element") return {Tensor::scalar(DType::boolean, value.is_absent() ? 0 : 1)};
    if (node.op == "optional_get_element" && value.is_absent()) invalid("its optional value is empty");
    return {value};
  }
  if (node.op == "sequence_at" && node.int_attr("passes_tensors", 0) != 0 && inputs[0]->is_tensor())
    return {*inputs[0]};
  if (node.op == "concat_from_sequence" ||
      (node.op.starts_with("sequence_") && node.op != "sequence_construct"))
    return {of_sequence(node, inputs)};
  std::vector<const Tensor*> tensors;
  tensors.reserve(inputs.size());
  for (const HostValue* input : inputs) tensors.push_back(input ? &input->tensor() : nullptr);
  if (node.op == "split_to_sequence")
    return {split_to_sequence(node, *tensors[0], node.has_input(1) ? tensors[1] : nullptr)};
  std::vector<Tensor> results;
  if (node.op == "sequence_construct") {
    for (const Tensor* item : tensors) results.push_back(*item);
    return {HostValue(std::move(results))};
  }
  results = select_by_data(node, tensors);
  return {results.begin(), results.end()};
}

}  // namespace vkfuse
