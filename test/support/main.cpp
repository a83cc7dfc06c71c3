#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"
#include "vulkan/bundled.hpp"

int main(int argc, char** argv) {
  vkfuse::vulkan::add_bundled_drivers();
  return Catch::Session().run(argc, argv);
}
