#include "model.hpp"

#include <algorithm>

#include "errors.hpp"
#include "formats/model_file.hpp"
#include "session/binding.hpp"

using namespace vkfuse;
using namespace vkfuse::api;

namespace {

// Only the inputs, which is all that checking a shape needs.
Graph inputs_of(const vkfuse_model& model) { return {.inputs = model.graph.inputs}; }

Tensor constant_for(const vkfuse_model& model, const std::string& name, vkfuse_buffer value) {
  Graph graph = inputs_of(model);
  for (const auto& [input, shape] : model.shapes) bind_shape(graph, input, shape);
  const Input& input = find_input(graph, name);
  if (is_open(input)) fail(ErrorKind::usage, "set the shape of '{}' before its value", name);
  TensorType type{input.dtype};
  for (const Dim& dim : input.dims) type.shape.push_back(std::get<int64_t>(dim));
  if (value.bytes != type.bytes() || (value.bytes > 0 && value.data == nullptr)) {
    fail(ErrorKind::usage, "input '{}' is {}, {} bytes, but its value has {}", name, to_string(type),
         type.bytes(), value.data ? value.bytes : 0);
  }
  Tensor tensor(type);
  std::copy_n(static_cast<const std::byte*>(value.data), value.bytes, tensor.writable_bytes().begin());
  return tensor;
}

}  // namespace

Graph vkfuse_model::open_graph() const {
  Graph bound = graph;
  for (const auto& [input, shape] : shapes) bind_shape(bound, input, shape);
  apply_options(bound, options);
  for (const auto& [input, value] : constants) {
    bind_shape(bound, input, value.shape());
    bound.constants.emplace(input, value);
  }
  std::erase_if(bound.inputs, [&](const Input& input) { return constants.contains(input.name); });
  return bound;
}

const char* vkfuse_version() { return VKFUSE_VERSION; }

vkfuse_error* vkfuse_model_load(const char* path, vkfuse_model** model) {
  return guarded([&] {
    require_pointers("vkfuse_model_load", path, model);
    *model = new vkfuse_model{.path = path, .graph = read_model(path).graph};
  });
}

void vkfuse_model_free(vkfuse_model* model) { delete model; }

vkfuse_error* vkfuse_model_set_shape(vkfuse_model* model, const char* input, const int64_t* shape,
                                     size_t rank) {
  return guarded([&] {
    require_pointers("vkfuse_model_set_shape", model, input);
    if (rank > 0) require_pointers("vkfuse_model_set_shape", shape);
    const Shape sizes(shape, shape + rank);
    Graph trial = inputs_of(*model);
    bind_shape(trial, input, sizes);
    model->shapes[input] = sizes;
  });
}

vkfuse_error* vkfuse_model_set_constant(vkfuse_model* model, const char* input, vkfuse_buffer value) {
  return guarded([&] {
    require_pointers("vkfuse_model_set_constant", model, input);
    model->constants.insert_or_assign(input, constant_for(*model, input, value));
  });
}

vkfuse_error* vkfuse_model_set_option(vkfuse_model* model, const char* key, const char* value) {
  return guarded([&] {
    require_pointers("vkfuse_model_set_option", model, key, value);
    model->options.set(key, value);
  });
}
