#include "provider/understudy.hpp"

#include <algorithm>

namespace vkfuse::provider {
namespace {

Ort::SessionOptions without_spinning() {
  Ort::SessionOptions options;
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  return options;
}

}  // namespace

Understudy::Understudy(const FileBytes& model)
    : environment_(ORT_LOGGING_LEVEL_WARNING),
      session_(environment_, model.bytes.data(), model.bytes.size(), without_spinning()) {}

void Understudy::run(const Names& inputs, const Names& outputs, Ort::KernelContext context) {
  std::vector<const char*> input_names;
  std::vector<const OrtValue*> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].empty()) continue;
    input_names.push_back(inputs[i].c_str());
    values.push_back(context.GetInput(i));
  }
  std::vector<const char*> output_names;
  for (const std::string& name : outputs) output_names.push_back(name.c_str());
  std::vector<OrtValue*> made(outputs.size());
  Ort::ThrowOnError(Ort::GetApi().Run(session_, nullptr, input_names.data(), values.data(), values.size(),
                                      output_names.data(), made.size(), made.data()));
  const std::vector<Ort::Value> results(made.begin(), made.end());
  for (size_t i = 0; i < results.size(); ++i) {
    Ort::UnownedValue output = context.GetOutput(i, results[i].GetTensorTypeAndShapeInfo().GetShape());
    std::copy_n(static_cast<const std::byte*>(results[i].GetTensorRawData()),
                results[i].GetTensorSizeInBytes(), static_cast<std::byte*>(output.GetTensorMutableRawData()));
  }
}

}  // namespace vkfuse::provider
