#pragma once

#include "base/os/files.hpp"
#include "base/tensor.hpp"
#include "provider/ort.hpp"

namespace vkfuse::provider {

// A piece on ONNX Runtime's own kernels, for the runs that vkfuse does not take after all. A claim is made
// before any shape is known, and cannot be given back.
class Understudy {
 public:
  explicit Understudy(const FileBytes& model);

  // The names are those of the context's inputs and outputs. An empty one is passed over.
  void run(const Names& inputs, const Names& outputs, Ort::KernelContext context);

 private:
  Ort::Env environment_;  // the host's, as there is one in a process
  Ort::Session session_;
};

}  // namespace vkfuse::provider
