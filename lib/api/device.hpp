#pragma once

#include "session/target.hpp"

struct vkfuse_device {
  std::shared_ptr<const vkfuse::Target> target;
};

namespace vkfuse::api {

inline bool is_of_device(const OptionRow& row) {
  return row.group == OptionGroup::device || row.group == OptionGroup::cache;
}

// In a child of fork, a handle is left as it is, since its threads cannot be joined there.
inline bool is_inherited(const Target& target) {
  return target.gpu() != nullptr && target.gpu()->device().is_inherited();
}

}  // namespace vkfuse::api
