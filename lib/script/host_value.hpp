#pragma once

#include <memory>
#include <optional>
#include <span>

#include "graph/graph.hpp"

// What the host computes with.

namespace vkfuse {

// No value that the data sizes may be larger, nor all the items of a sequence.
constexpr size_t kLargestHostBytes = size_t{1} << 31;
void check_host_bytes(size_t bytes);

// A tensor, a sequence of tensors, or an optional value that is absent.
class HostValue {
 public:
  HostValue() = default;
  HostValue(Tensor tensor) : tensor_(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)
  explicit HostValue(std::vector<Tensor> items);

  bool is_tensor() const { return tensor_.has_value(); }
  bool is_absent() const { return !tensor_ && !items_; }
  // Each throws for another kind of value.
  const Tensor& tensor() const;
  std::span<const Tensor> items() const;
  // Takes constant time, unless this sequence has had another item appended before.
  HostValue appended(const Tensor& item) const;

 private:
  std::optional<Tensor> tensor_;
  std::shared_ptr<std::vector<Tensor>> items_;  // of which it has the first `count_`
  size_t count_ = 0;
  size_t bytes_ = 0;
};

// Of a node that has the trait kOnHost, other than "random" and the loops. An input that is left out is null.
std::vector<HostValue> evaluate_on_host(const Node& node, const std::vector<const HostValue*>& inputs);

}  // namespace vkfuse
