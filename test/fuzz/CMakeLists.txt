# scripts/fuzz configures a build with Clang, the sanitizers and VKFUSE_FUZZ.
foreach(reader json onnx safetensors npy)
  add_executable(fuzz_${reader} fuzzer.cpp)
  target_compile_definitions(fuzz_${reader} PRIVATE VKFUSE_FUZZ_READER="${reader}")
  target_link_libraries(fuzz_${reader} PRIVATE vkfuse_formats vkfuse_passes vkfuse_flags)
  target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  vkfuse_warnings(fuzz_${reader})
endforeach()
