#pragma once

#include <array>
#include <set>

#include "base/spirv.hpp"
#include "executable/index_check.hpp"
#include "executable/weight_id.hpp"

// All that it takes to run a compiled model, as plain data: nothing here that could not be written to a file.
namespace vkfuse {

enum class BufferRole {
  arena,     // values between kernels; only the device touches it
  weights,   // written once, and shared with whatever else needs the same
  upload,    // written by the host in every run
  download,  // read by the host in every run
  alarms,    // in host memory, and zero unless something overflows
};

struct BufferPlan {
  BufferRole role = BufferRole::arena;
  uint64_t bytes = 0;
  WeightId weight;                 // what it holds, if that is its role
  bool is_written_across = false;  // kernels write these downloads to the host themselves, with no copy
};

struct Region {
  size_t buffer = 0;  // in Executable::buffers
  uint64_t offset = 0;
  uint64_t bytes = 0;

  bool operator==(const Region&) const = default;
};

// The workgroups of one launch, folded into rows where an axis cannot hold them.
struct Round {
  uint32_t groups = 1;
  uint32_t rows = 1;

  std::array<uint32_t, 3> grid() const { return {(groups + rows - 1) / rows, rows, 1}; }
};

// Several rounds run one after another, and each has its number and its `groups` as two more push constants.
struct Dispatch {
  size_t shader = 0;  // in Executable::shaders
  std::vector<Round> rounds;
  std::vector<Region> bindings;
  std::vector<uint32_t> push_constants;  // at most 30
  std::vector<Region> addressed;         // whose addresses, two words each, come before those
  bool barrier = true;                   // must wait for those before it
  double load = 0;  // its share of the work that the driver may be given at once. Above 1 it runs in pieces
};

// An input or an output.
struct Port {
  std::string name;
  TensorType type;
};

// The type of at least 32 bits in which values of `dtype` cross the bus.
constexpr DType word_type(DType dtype) {
  if (is_float(dtype)) return DType::float32;
  return is_long(dtype) ? DType::int64 : DType::int32;
}

// A value on its way to or from the device, where it is dense and has its `word_type`.
struct Transfer : Port {
  Region region;
};

// A word that a kernel sets if a finite element of the value was too large for a half.
struct Alarm {
  std::string value;
  Region region;
};

// What follows one turn of the host's own work. Device memory keeps its content from one to the next.
struct Submission {
  std::vector<Transfer> uploads;
  std::vector<Dispatch> dispatches;
  std::vector<Transfer> downloads;
  std::vector<Alarm> alarms;
  std::vector<IndexCheck> checks;  // made last, in the order of their readers
};

// An output is an input, one of `constants`, an empty tensor, a download, or a result of the host's work.
struct Executable {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::set<std::string> host_reads;  // the values that are checked, are outputs, or feed the host's work
  Tensors constants;                 // those that are outputs, or that are checked
  std::vector<BufferPlan> buffers;
  std::vector<Module> shaders;
  std::vector<Submission> submissions;
};

}  // namespace vkfuse
