// Runs a model with one float32 input and one float32 output on ones, and prints the result.
#include <cstdio>
#include <vkfuse/vkfuse.hpp>

int main(int argc, char** argv) try {
  vkfuse::Session session = vkfuse::Model(argc > 1 ? argv[1] : "model.onnx").compile();
  const std::vector<float> input(session.inputs().at(0).bytes / sizeof(float), 1);
  std::vector<float> output(session.outputs().at(0).bytes / sizeof(float));
  session.run({vkfuse::buffer(input)}, {vkfuse::buffer(output)});
  for (const float value : output) std::printf("%g\n", value);
} catch (const vkfuse::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
