#pragma once

#include <algorithm>
#include <stdexcept>

#include "base/error.hpp"
#include "formats/model_file.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"
#include "formats/views.hpp"
#include "passes/pipeline.hpp"
#include "reference/reference.hpp"

// What the fuzzers do with a file. It may be refused with an Error, and anything else is a fault.
namespace vkfuse::fuzz {

inline void touch(const Tensor& tensor) {
  if (tensor.count() > 0 && tensor.bytes().size() != tensor.type().bytes())
    throw std::logic_error("wrong size");
  if (tensor.count() > 0) tensor.get_double(tensor.count() - 1);
}

// Whatever loads must also show, and go through shape inference, where hostile attributes do their harm.
// A small model is optimized and run too.
inline void load_model(const FileBytes& file, const char* path) {
  Graph graph = parse_model(file, path).graph;
  for (const auto& constant : graph.constants) touch(constant.second);
  text_view(graph);
  json_view(graph);
  for (Input& input : graph.inputs) {
    for (Dim& dim : input.dims) {
      if (std::holds_alternative<std::string>(dim)) dim = int64_t{2};
    }
  }
  infer_types(graph);
  const auto is_small = [](const auto& typed) { return typed.second.count() <= 1024; };
  if (!std::all_of(graph.types.begin(), graph.types.end(), is_small)) return;
  optimize(graph);
  Tensors zeros;
  for (const Input& input : graph.inputs) zeros.emplace(input.name, graph.type_of(input.name));
  interpret(graph, zeros);
}

// `reader` is json, onnx, safetensors or npy.
inline void read(std::string_view reader, std::span<const std::byte> bytes) {
  const FileBytes file{nullptr, bytes};
  try {
    if (reader == "json") load_model(file, "test/formats/samples/fuzzed.json");
    if (reader == "onnx") load_model(file, "test/formats/samples/fuzzed.onnx");
    if (reader == "npy") touch(parse_npy(file).tensor);
    if (reader == "safetensors") {
      for (const auto& named : parse_safetensors(file).tensors) touch(named.second);
    }
  } catch (const Error&) {
    return;
  }
}

}  // namespace vkfuse::fuzz
