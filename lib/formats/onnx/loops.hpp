#pragma once

#include <functional>

#include "formats/onnx/draft.hpp"
#include "formats/onnx/messages.hpp"

// Loop, Scan and SequenceMap, each as a body between "loop_begin" and "loop_end". What a loop stacks, it
// carries as a sequence.

namespace vkfuse::onnx {

// Adds the body, with these values as its inputs, and returns the names of its results.
using BodyInliner = std::function<Names(const Names& arguments)>;

// `node` still has its ONNX operator.
void append_loop(Draft& draft, const Node& node, const GraphProto& body, const BodyInliner& inline_body);

}  // namespace vkfuse::onnx
