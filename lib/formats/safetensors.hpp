#pragma once

#include <map>

#include "base/os/files.hpp"
#include "graph/graph.hpp"

namespace vkfuse {

// The one name that a tensor of the file cannot have.
constexpr std::string_view kSafetensorsMetadata = "__metadata__";

struct Safetensors {
  Tensors tensors;                             // they borrow the file's bytes
  std::map<std::string, std::string> foreign;  // the types of the tensors that vkfuse cannot hold
  bool written_by_vkfuse = false;
};

Safetensors parse_safetensors(const FileBytes& file);

// Every tensor is aligned in the file, so that it can be mapped.
void write_safetensors(const Tensors& tensors, AtomicFile& file);

}  // namespace vkfuse
