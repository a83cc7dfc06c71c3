cmake_minimum_required(VERSION 3.21)
project(vkfuse VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Optimizes neural networks and runs them on any Vulkan GPU")

option(VKFUSE_TESTS "Build the tests" ON)
option(VKFUSE_WERROR "Treat compiler warnings as errors" OFF)
option(VKFUSE_HEIF "Read HEIF and AVIF pictures with the system's libheif" OFF)
option(VKFUSE_FUZZ "Build the fuzzers, as scripts/fuzz does" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)  # with CMAKE_UNITY_BUILD, each target is one translation unit

include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Layers.cmake)

add_subdirectory(lib)
add_subdirectory(app)
include(cmake/Install.cmake)
if(VKFUSE_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
