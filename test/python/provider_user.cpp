// usage: provider_user LIBRARY MODEL. Prints the first output for one row of ones.

#include <onnxruntime_cxx_api.h>

#include <iostream>

int main(int /*count*/, char** words) try {
  Ort::Env environment;
  environment.RegisterExecutionProviderLibrary("vkfuse", words[1]);
  Ort::SessionOptions options;
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  for (const Ort::ConstEpDevice& device : environment.GetEpDevices()) {
    if (device.EpName() != std::string("VkfuseExecutionProvider")) continue;
    options.AppendExecutionProvider_V2(environment, {device},
                                       std::unordered_map<std::string, std::string>{{"precision", "fp16"}});
  }
  Ort::Session session(environment, words[2], options);

  std::vector<float> ones(8, 1);
  const std::vector<int64_t> shape{1, 8};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const Ort::Value x = Ort::Value::CreateTensor(memory, ones.data(), ones.size(), shape.data(), shape.size());
  const char* input = "x";
  const char* output = "y";
  const std::vector<Ort::Value> results = session.Run({}, &input, &x, 1, &output, 1);
  for (size_t i = 0; i < ones.size(); ++i) std::cout << results[0].GetTensorData<float>()[i] << ' ';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
