#pragma once

#include "provider/ort.hpp"

namespace vkfuse::provider {

constexpr const char* kName = "VkfuseExecutionProvider";

// The provider of one ONNX Runtime session.
OrtEp* make_provider(const OrtSessionOptions& options, const OrtLogger* logger);
void free_provider(OrtEp* provider);

}  // namespace vkfuse::provider
