#pragma once

#include <algorithm>

#include "codegen/index.hpp"
#include "codegen/kernel.hpp"
#include "codegen/task.hpp"

namespace vkfuse {

// Where an element of a stored value lies.
struct Address {
  size_t operand = 0;
  Layout layout;
  uint64_t start = 0;  // of the value in the operand, in bytes
  Position stored;     // in the layout's stored shape
  Index offset;        // in elements
};

// A kernel while it is written: its buffers, constants, parameters and generated functions.
class Program {
 public:
  explicit Program(const Task& task) : task_(&task) {}

  const Task& task() const { return *task_; }
  const Graph& graph() const { return *task_->graph; }

  // Makes a macro for the kernel's body.
  void define(std::string_view name, const std::string& text);
  void define(std::string_view name, int64_t value) { define(name, std::to_string(value)); }
  void define(std::initializer_list<std::pair<std::string_view, int64_t>> values);
  // Numbers the `modes`, and makes MODE the chosen one.
  void define_mode(const Names& modes, size_t chosen);
  void add_code(const std::string& code) { code_ += code + "\n"; }
  // Appends a file of shaders/.
  void include(std::string_view file);
  // Completes the kernel with `file`, whose `run(uint group)` is called for each of `groups` workgroups.
  void launch(std::string_view file, int64_t groups, int64_t threads);
  // The same in rounds, each of which sees what those before it wrote. `this_round` counts them.
  void launch(std::string_view file, const Ints& rounds, int64_t threads);
  // Adds `SCRATCH(i)`, the i-th of `count` uvec4s that only this kernel reads and writes.
  void add_scratch(int64_t count);
  void use_matrices(bool of_bytes = false);

  // Of an input of the task or a constant. A constant is packed to suit the lanes of its first read.
  Address address(const std::string& value, const Position& position);
  Address add_output(const Result& result, const Layout& layout, const Position& position);
  // Adds a constant that the graph does not have, and gives its address at `position`.
  Address add_table(const Tensor& table, const Position& position);
  // Adds bytes that `fill` writes in this layout, and gives their address.
  Address add_constant(const Layout& layout, const WeightId& id,
                       std::function<void(std::span<std::byte>)> fill);

  // The GLSL of a float of the model, which is called `name` wherever the kernel uses it.
  std::string scalar(const std::string& name, double value);

  // The function that packs four lanes of `value` as halves, and notes if a finite one overflows.
  std::string narrowing(const std::string& value);
  void note_matrix(const std::string& constant, PackedMatrix matrix) {
    kernel_.matrices[constant] = std::move(matrix);
  }

  // The name of an array of `width` elements at a time over the address's operand.
  std::string array(const Address& address, int64_t width);
  // The GLSL index into that array of `item`, which counts from the start of the value.
  std::string subscript(const Address& address, int64_t width, const std::string& item) const;

  // The GLSL that stands for `item` of that array. It must lie inside the value.
  std::string item_at(const Address& address, int64_t width, const Index& item);
  // Lets those accesses go by address, where the device gains by that.
  void prefer_addresses() { by_address_ = task_->capabilities->addresses; }

  // Counts memory instructions, by which layouts are compared.
  void count_accesses(int64_t count) { accesses_ += count; }
  int64_t accesses() const { return accesses_; }

  void note_read_trips(double trips) { kernel_.read_trips = std::max(kernel_.read_trips, trips); }

  Kernel take() { return std::move(kernel_); }

 private:
  Address add_table(const Tensor& table, const Digest& digest, Storage storage, const Position& position);
  void define_alarms();
  void address_large_operands();
  std::string head() const;
  size_t operand_for(Operand::Role role, const std::string& value, const Layout& layout);

  const Task* task_;
  Kernel kernel_;
  std::string macros_;
  std::string code_;
  std::map<std::string, Address> constants_;
  Names alarm_tests_;
  int64_t accesses_ = 0;
  bool by_address_ = false;
};

}  // namespace vkfuse
