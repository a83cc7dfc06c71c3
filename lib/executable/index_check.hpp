#pragma once

#include "base/tensor.hpp"

namespace vkfuse {

// A kernel cannot fail, so it holds an index inside its axis. The host therefore checks every index that the
// graph does not prove to be in range.
struct IndexCheck {
  std::string value;
  Shape sizes;  // of the axes that its elements index, in turn
  std::string reader;

  // Throws for the first index that is out of range. Otherwise it allocates nothing.
  void run(const Tensor& indices) const;
};

}  // namespace vkfuse
