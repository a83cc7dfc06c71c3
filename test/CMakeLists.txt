find_package(Catch2 REQUIRED)

# Catch2's main is slow to compile, so all test programs share one.
add_library(vkfuse_test_main STATIC support/main.cpp)
target_link_libraries(vkfuse_test_main PUBLIC Catch2::Catch2 vkfuse_graph PRIVATE vkfuse_vulkan vkfuse_compiler)
target_include_directories(vkfuse_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(vkfuse_test_main PUBLIC VKFUSE_CATCH_VERSION=${Catch2_VERSION_MAJOR})
# Tests spend their time in the library, and optimizing them triples the build.
target_compile_options(vkfuse_test_main PUBLIC -O0)

# vkfuse_test(NAME layer...) builds test/NAME as the program NAME_test, which runs in the project's root.
function(vkfuse_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
  list(TRANSFORM ARGN PREPEND vkfuse_)
  target_link_libraries(${name}_test PRIVATE vkfuse_test_main vkfuse_flags ${ARGN})
  vkfuse_warnings(${name}_test)
  if(name STREQUAL kernels)
    # Its time is that of the driver's compiler, which takes one core. So each file is a test of its own.
    list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
    foreach(source IN LISTS sources)
      get_filename_component(file ${source} NAME_WE)
      add_test(NAME ${name}/${file} COMMAND ${name}_test --filenames-as-tags "[#${file}]"
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endforeach()
  else()
    add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()

vkfuse_test(base base)
vkfuse_test(reference reference)
vkfuse_test(formats formats reference)
vkfuse_test(passes passes formats)
vkfuse_test(plan plan passes formats)
vkfuse_test(compiler compiler)
vkfuse_test(vulkan vulkan compiler)
vkfuse_test(session tune verify)
vkfuse_test(sizes session formats)
vkfuse_test(kernels tune)

# It has a main of its own, so that it links neither the graph nor shaderc.
add_executable(runtime_test runtime/runner_test.cpp)
target_link_libraries(runtime_test PRIVATE vkfuse_runtime vkfuse_flags)
vkfuse_warnings(runtime_test)
add_test(NAME runtime COMMAND runtime_test)

if(VKFUSE_FUZZ)
  add_subdirectory(fuzz)
endif()

# The command-line tests put this in front of the real loader, to inject faults and to imitate other devices.
find_library(VULKAN_LOADER libvulkan.so.1 HINTS ${VKFUSE_VULKAN_PREFIX}/lib REQUIRED)
add_library(mock_loader MODULE cli/mock_loader.cpp)
set_target_properties(mock_loader PROPERTIES
  OUTPUT_NAME vulkan SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock_loader)
target_include_directories(mock_loader SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_definitions(mock_loader PRIVATE REAL_LOADER="${VULKAN_LOADER}")
target_link_libraries(mock_loader PRIVATE ${CMAKE_DL_LIBS})
vkfuse_warnings(mock_loader)
