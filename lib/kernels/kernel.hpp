#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <unordered_set>

#include "base/capabilities.hpp"
#include "graph/graph.hpp"
#include "kernels/layout.hpp"

// What the planner asks of the kernels: whether they take a node, which variants exist, and a variant's code.
namespace vkfuse {

// Part of every kernel's key. Raise it when a variant's name comes to mean other code.
constexpr int kGeneratorVersion = 1;

// A value that a kernel must store.
struct Result {
  std::string name;
  Storage storage = Storage::f32;
  bool dense = false;  // for the host; otherwise the kernel picks the layout
};

// The work of one kernel.
struct Task {
  const Graph* graph = nullptr;
  const Capabilities* capabilities = nullptr;
  // In dependency order. Those that do not depend on an anchor are computed where they are read.
  std::vector<Node> nodes;
  std::map<std::string, Layout> inputs;
  std::vector<Result> results;
  bool halves = false;  // the anchor's operands may be rounded to fp16
  // Where the kernel is free to choose, the axis along which the results' readers would like them blocked.
  std::optional<size_t> wanted_axis;
  // The values, of any task, whose subnormal numbers must not be flushed to zero.
  const std::unordered_set<std::string>* gradual = nullptr;

  bool underflows_gradually(const Node& node) const { return gradual && gradual->contains(node.outputs[0]); }
  const Node* producer(const std::string& value) const;
  std::vector<const Node*> anchors() const;
};

// A piece of a kernel's constant buffer.
struct ConstantBlock {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::function<void(std::span<std::byte>)> fill;
};

// A buffer that a kernel reads or writes.
struct Operand {
  enum class Role { input, output, constants };
  Role role = Role::input;
  std::string identifier;  // in GLSL
  std::string value;       // in the graph
  Layout layout;
  bool for_host = false;
  std::map<std::string, std::string> arrays;  // the GLSL element type of each array declared over it
};

struct Kernel {
  std::string name;
  std::vector<Operand> operands;
  std::vector<ConstantBlock> constants;
  std::array<uint32_t, 3> groups{1, 1, 1};
  uint32_t subgroup_size = 0;
  bool matrix = false;
  double read_trips = 1;  // the most turns that loops make within one generated load
  std::string head;       // the GLSL before the buffers' declarations
  std::string body;       // and after

  uint64_t constant_bytes() const;
  // `bindings` has one entry an operand. If `windowed`, operands may share a binding, and push constant i
  // says where operand i starts in it, in units of 16 bytes.
  std::string source(const std::vector<uint32_t>& bindings, bool windowed) const;
};

class Program;

// A variant of a kernel family. All variants of a task give its results the same layouts.
struct Candidate {
  std::string name;
  double cost = 0;      // predicted, in cycles
  double accesses = 0;  // of a thread, if each generated load is one
  std::function<void(Program&)> write;
};

// A variant's name is its family's, a space, and its sizes.
inline std::string_view family_of(std::string_view variant) { return variant.substr(0, variant.find(' ')); }

// Why no kernel takes this primitive node, if so.
std::optional<std::string> refusal(const Node& node, const Graph& graph);

// The variants that are valid on the task's device, the likeliest first. They refer to `task`.
// There is always one, unless the task has several anchors.
std::vector<Candidate> candidates_for(const Task& task);

Kernel generate(const Task& task, const Candidate& candidate);

// Whether any form of a primitive op has a kernel.
bool has_kernel(std::string_view op);
// False for an anchor whose kernel takes only floats.
bool takes_integers(std::string_view op);

}  // namespace vkfuse
