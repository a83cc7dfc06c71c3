file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(vkfuse_app ${sources})
set_target_properties(vkfuse_app PROPERTIES OUTPUT_NAME vkfuse RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(vkfuse_app PRIVATE vkfuse_selftest vkfuse_reports vkfuse_pictures vkfuse_flags
  CLI11::CLI11 ${SPDLOG_TARGET})
vkfuse_warnings(vkfuse_app)
# Parsing takes microseconds, and optimizing the parser takes longer than compiling any other file.
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS VKFUSE_VERSION="${PROJECT_VERSION}")
