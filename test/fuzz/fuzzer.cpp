#include "readers.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  vkfuse::fuzz::read(VKFUSE_FUZZ_READER, std::as_bytes(std::span(data, size)));
  return 0;
}
