#pragma once

#include "session/target.hpp"

struct vkfuse_device {
  std::shared_ptr<const vkfuse::Target> target;
};
