#pragma once

#include "compiler/options.hpp"
#include "graph/graph.hpp"
#include "runtime/device_memory.hpp"

namespace vkfuse {

// An output that is an input of the next run. The host has all of it, so that it can be read, moved to
// another compilation or used again after an overflow. The device keeps it too, and is sent only what
// changes.
class Carried {
 public:
  Carried(std::string output, Input input, bool first_only, std::optional<size_t> growing)
      : output_(std::move(output)), input_(std::move(input)), first_only_(first_only), growing_(growing) {}

  const std::string& output() const { return output_; }
  const Input& input() const { return input_; }
  bool is_final() const { return is_final_; }
  bool is_set() const { return is_set_; }
  const Shape& shape() const { return shape_; }
  // With zeros in its spare room, and perhaps in place of the last rows until it is settled.
  const Tensor& stored() const { return stored_; }
  Tensor value() const;

  void set(const Tensor& value);
  // Zeros. An open dimension is empty if it grows, and else takes the size of its name in `inputs`, or 1.
  void start(const Graph& graph, const Tensors& inputs);
  void reset() { is_set_ = is_final_ = false; }
  void resize(const Shape& capacity);
  // Throws if the input cannot take such a result.
  void check(DType dtype, const Shape& live) const;
  // Takes the very bytes of a result, and leaves others for the next result, or none.
  void exchange(Tensor& result);
  // Takes the live part of a run's result, or adds it to the end of `axis`.
  void advance(const Tensor& result, const Shape& live, std::optional<size_t> axis);
  // Brings `stored` up to date. A short addition waits for this, so that it can be done while the device
  // works.
  void settle();

  // What has changed since the last call, unless that is all of it, and the tensor that has those rows.
  std::optional<Rows> take_changes() { return std::exchange(changes_, Rows{}); }
  const Tensor& changed() const { return unsettled_ ? tail_ : stored_; }

 private:
  void replace(const Tensor& from, const Shape& live);
  void append(const Tensor& result, const Shape& live, size_t axis);

  std::string output_;
  Input input_;
  bool first_only_;
  std::optional<size_t> growing_;
  bool is_set_ = false;
  bool is_final_ = false;
  bool is_exchanged_ = false;  // `stored_` was a result
  Tensor stored_;
  Tensor spare_;  // an earlier result, since fresh pages cost more than a copy
  Shape shape_;
  std::optional<Rows> changes_;
  Tensor tail_;
  std::optional<Rows> unsettled_;  // where `tail_` belongs
};

// Those that "carry" and "carry-first" name. Where both name one, the second holds.
std::vector<Carried> carried_values(const Graph& graph, const Options& options);

}  // namespace vkfuse
