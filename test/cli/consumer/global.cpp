// Keeps a session in a global variable, which is destroyed after the driver's own exit handlers have run.
#include <cstdio>
#include <optional>
#include <vkfuse/vkfuse.hpp>

std::optional<vkfuse::Session> session;

int main(int argc, char** argv) try {
  session = vkfuse::Model(argc > 1 ? argv[1] : "model.onnx").compile();
  std::printf("%zu\n", session->outputs().size());
} catch (const vkfuse::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
