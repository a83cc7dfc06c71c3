#include "provider/encoding.hpp"

#include <unordered_set>

#include "formats/onnx/tensors.hpp"
#include "formats/onnx/wire.hpp"

// The literal numbers in this file are the field numbers of onnx.proto.
namespace vkfuse::provider {
namespace {

using onnx::Message;

constexpr int64_t kIrVersion = 8;
// A constant that decides a shape or a form is no larger.
constexpr size_t kLeastWeightBytes = 4096;

Message tensor_message(const std::string& name, const Ort::ConstValue& value) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  onnx::to_dtype(type.GetElementType());
  Message tensor;
  for (const int64_t size : type.GetShape()) tensor.integer(1, size);
  tensor.integer(2, type.GetElementType()).bytes(8, name);
  tensor.bytes(9, {static_cast<const char*>(value.GetTensorRawData()), value.GetTensorSizeInBytes()});
  return tensor;
}

template <typename T>
T value_of(const Ort::ConstOpAttr& attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename T>
std::vector<T> values_of(const Ort::ConstOpAttr& attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

Message attribute_message(const Ort::ConstOpAttr& attribute) {
  enum Type { kFloat = 1, kInt, kString, kTensor, kFloats = 6, kInts };
  Message message;
  message.bytes(1, attribute.GetName());
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_FLOAT: return message.integer(20, kFloat).real(2, value_of<float>(attribute));
    case ORT_OP_ATTR_INT: return message.integer(20, kInt).integer(3, value_of<int64_t>(attribute));
    case ORT_OP_ATTR_STRING: return message.integer(20, kString).bytes(4, value_of<std::string>(attribute));
    case ORT_OP_ATTR_FLOATS:
      for (const float value : values_of<float>(attribute)) message.real(7, value);
      return message.integer(20, kFloats);
    case ORT_OP_ATTR_INTS:
      for (const int64_t value : values_of<int64_t>(attribute)) message.integer(8, value);
      return message.integer(20, kInts);
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value tensor;
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
      return message.integer(20, kTensor).message(5, tensor_message("", tensor.GetConst()));
    }
    default: unsupported("the type of its attribute '{}'", attribute.GetName());
  }
}

Message node_message(const Ort::ConstNode& node) {
  Message message;
  for (const Ort::ConstValueInfo& input : node.GetInputs()) message.bytes(1, input ? input.GetName() : "");
  for (const Ort::ConstValueInfo& output : node.GetOutputs())
    message.bytes(2, output ? output.GetName() : "");
  message.bytes(3, node.GetName()).bytes(4, node.GetOperatorType()).bytes(7, node.GetDomain());
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes())
    message.message(5, attribute_message(attribute));
  return message;
}

Message value_message(const Ort::ConstValueInfo& value) {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  const Message tensor = Message().integer(1, type.GetTensorTypeAndShapeInfo().GetElementType());
  return Message().bytes(1, value.GetName()).message(2, Message().message(1, tensor));
}

}  // namespace

Input declaration_of(const Ort::ConstValueInfo& value) {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (!type || type.GetONNXType() != ONNX_TYPE_TENSOR) unsupported("'{}' is not a tensor", value.GetName());
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  Input input{value.GetName(), onnx::to_dtype(tensor.GetElementType())};
  const std::vector<const char*> names = tensor.GetSymbolicDimensions();
  for (const int64_t size : tensor.GetShape()) {
    const char* name = names[input.dims.size()];
    input.dims.push_back(size >= 0 ? Dim(size) : Dim(name ? name : ""));
  }
  return input;
}

std::vector<Ort::ConstValueInfo> present(std::vector<Ort::ConstValueInfo> values) {
  std::erase_if(values, [](const Ort::ConstValueInfo& value) { return !value; });
  return values;
}

std::string Encoder::encode(std::span<const Ort::ConstNode> nodes,
                            std::span<const Ort::ConstValueInfo> outputs, Weights weights) const {
  Message graph;
  graph.bytes(2, "vkfuse");
  std::unordered_set<std::string> known;
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& output : present(node.GetOutputs()))
      known.insert(declaration_of(output).name);
    graph.message(1, node_message(node));
  }
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& input : present(node.GetInputs())) {
      if (!known.insert(declaration_of(input).name).second) continue;
      Ort::ConstValue constant;
      if (input.IsConstantInitializer()) Ort::ThrowOnError(input.GetInitializer(constant));
      if (constant &&
          (weights == Weights::with_values || constant.GetTensorSizeInBytes() < kLeastWeightBytes)) {
        graph.message(5, tensor_message(input.GetName(), constant));
      } else {
        graph.message(11, value_message(input));
      }
    }
  }
  for (const Ort::ConstValueInfo& output : outputs) graph.message(12, value_message(output));
  Message model;
  model.integer(1, kIrVersion);
  for (const auto& [domain, version] : opsets_) {
    if (domain.empty()) model.message(8, Message().bytes(1, domain).integer(2, version));
  }
  return model.message(7, graph).take();
}

}  // namespace vkfuse::provider
