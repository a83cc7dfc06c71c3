#pragma once

#include <span>

#include "graph/graph.hpp"
#include "provider/ort.hpp"

// Some of ONNX Runtime's nodes as an ONNX file, so that the one importer gives them their meaning, and ONNX
// Runtime can read them back.

namespace vkfuse::provider {

// With open dimensions, where ONNX Runtime knows no size. Throws `unsupported` for what is not a tensor of a
// type that vkfuse has.
Input declaration_of(const Ort::ConstValueInfo& value);

// Those that are there, as optional ones may be left out.
std::vector<Ort::ConstValueInfo> present(std::vector<Ort::ConstValueInfo> values);

class Encoder {
 public:
  explicit Encoder(const Ort::ConstGraph& graph) : opsets_(graph.GetOperatorSets()) {}

  enum class Weights { with_values, as_inputs };
  // The inputs are all that the nodes read from outside, but for constants. They have no declared rank.
  // Throws `unsupported` for a value or an attribute that vkfuse has no type for.
  std::string encode(std::span<const Ort::ConstNode> nodes, std::span<const Ort::ConstValueInfo> outputs,
                     Weights weights) const;

 private:
  std::vector<Ort::OperatorSet> opsets_;
};

}  // namespace vkfuse::provider
