// Runs a model with a float32 input "x" of n x 3 for two sizes, in two sessions on one device.
#include <cstdio>
#include <vkfuse/vkfuse.hpp>

int main(int argc, char** argv) try {
  const vkfuse::Device device;
  const vkfuse::Model model(argc > 1 ? argv[1] : "model.onnx");
  for (int i = 0; i < 2; ++i) {
    vkfuse::Session session = model.open(&device);
    for (const int64_t rows : {1, 4, 1}) {
      const std::vector<float> x(3 * rows, 1);
      const vkfuse_tensor y =
          session.infer({vkfuse::tensor("x", "float32", {rows, 3}, vkfuse::buffer(x))}).at(0);
      std::printf("%s[%d]=%g ", y.info.name, static_cast<int>(y.info.shape[0]),
                  static_cast<const float*>(y.data)[3 * rows - 1]);
    }
    std::printf("%zu\n", session.compilations());
  }
} catch (const vkfuse::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
