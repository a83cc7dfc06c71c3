#pragma once

#include "formats/onnx/draft.hpp"

namespace vkfuse::onnx {

// The last opset whose changes have been checked against the upgrades.
constexpr int64_t kNewestOpset = 29;

// vkfuse's name for a standard operator: "mat_mul" for "MatMul".
std::string op_name(std::string_view op_type);

// Appends nodes that mean what `node`, which still has its ONNX operator, means at `opset`. Throws
// `unsupported`, with a cause that fits a list of blockers, if there are none.
void append_operator(Draft& draft, Node node, int64_t opset);

}  // namespace vkfuse::onnx
