#pragma once

#include <array>
#include <functional>

#include "codegen/layout.hpp"
#include "codegen/weights.hpp"
#include "executable/executable.hpp"
#include "executable/weight_id.hpp"

namespace vkfuse {

// Bytes that are made from a model's constants.
struct Weight {
  WeightId id;
  uint64_t bytes = 0;
  std::function<void(std::span<std::byte>)> fill;  // writes over zeros; any thread may call it
};

// Adds `tail` at the next cache line of `whole`, and returns where that is.
uint64_t append(Weight& whole, const Weight& tail);

// A constant matrix as a product has packed it.
struct PackedMatrix {
  Packing packing;
  Weight weight;
};

// A buffer that a kernel reads or writes.
struct Operand {
  // Small constants share one operand. Large ones have one each, so that other kernels can share them.
  enum class Role { input, output, constants, weights, alarms, scratch };

  Role role = Role::input;
  std::string identifier;  // in GLSL
  std::string value;       // in the graph
  Layout layout;
  bool for_host = false;
  bool is_unbound = false;                    // too large for a binding, so every access goes by its address
  std::map<std::string, std::string> arrays;  // the GLSL element type of each array declared over it
  Weight weight;                              // if it is constant

  bool is_constant() const { return role == Role::constants || role == Role::weights; }
  bool is_arena_output() const { return role == Role::output && !for_host; }
  uint64_t bytes() const { return is_constant() ? weight.bytes : layout.bytes(); }
};

// A number of the model, which the body of a kernel calls "$N$", by its place in the list.
struct Scalar {
  std::string name;
  float value = 0;
  bool is_pushed = false;  // so that kernels that differ in it are one shader
};

// Generated code, short of its bindings.
struct Kernel {
  std::string name;
  std::vector<Operand> operands;
  std::vector<size_t> addressed;  // the operands that it loads by address
  std::vector<Scalar> scalars;
  std::vector<Round> rounds;
  uint32_t subgroup_size = 0;
  bool matrix = false;
  double read_trips = 1;  // the most turns that loops make within one generated load
  Names watched;  // the values that it narrows to halves. It sets word i of its alarms if number i overflows
  std::map<std::string, PackedMatrix> matrices;  // by constant
  std::string head;                              // the GLSL before the buffers' declarations
  std::string body;                              // and after

  // `bindings` has one entry an operand. If `windowed`, operands may share a binding, and push constant i
  // says where operand i starts in it, in units of 16 bytes.
  std::string source(const std::vector<uint32_t>& bindings, bool windowed) const;
};

}  // namespace vkfuse
