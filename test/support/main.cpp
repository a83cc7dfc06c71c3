#define CATCH_CONFIG_RUNNER
#include "compiler/glsl.hpp"
#include "support/catch.hpp"
#include "vulkan/bundled.hpp"

int main(int argc, char** argv) {
  vkfuse::vulkan::add_bundled_drivers(vkfuse::shaderc_prefix());
  return Catch::Session().run(argc, argv);
}
