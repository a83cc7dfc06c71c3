#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace vkfuse {

// A compiled compute shader, and what its pipeline needs.
struct Module {
  std::string name;
  std::vector<uint32_t> spirv;
  uint32_t bindings = 0;        // storage buffers 0 to bindings - 1 of set 0
  uint32_t subgroup_size = 0;   // if not 0, the pipeline requires this size and full subgroups
  bool runs_in_pieces = false;  // a dispatch may begin at any workgroup
};

}  // namespace vkfuse
