find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MINIZIP REQUIRED IMPORTED_TARGET minizip)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libpng libwebp libwebpdemux libexif lcms2)
find_package(GIF 5 REQUIRED)
# These two are loaded from the system when a picture needs them, so only their headers count here.
pkg_check_modules(TIFF REQUIRED libtiff-4)
if(VKFUSE_HEIF)
  pkg_check_modules(HEIF REQUIRED libheif>=1.13)
endif()

# scripts/build puts a current Vulkan stack in .deps/vulkan where it can. Only these searches look there, so
# that nothing else is taken from that prefix by accident.
set(VKFUSE_VULKAN_PREFIX ${PROJECT_SOURCE_DIR}/.deps/vulkan CACHE PATH "Searched first for shaderc and Vulkan")
set(vulkan_hints HINTS ${VKFUSE_VULKAN_PREFIX} $ENV{VULKAN_SDK})
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h ${vulkan_hints} PATH_SUFFIXES include REQUIRED)
find_path(SHADERC_INCLUDE_DIR shaderc/shaderc.h ${vulkan_hints} PATH_SUFFIXES include REQUIRED)
find_path(VOLK_INCLUDE_DIR volk.c PATH_SUFFIXES volk REQUIRED)
find_library(SHADERC_LIBRARY NAMES shaderc_combined shaderc_shared shaderc NAMES_PER_DIR
  ${vulkan_hints} PATH_SUFFIXES lib REQUIRED)
get_filename_component(SHADERC_LIBRARY_DIR ${SHADERC_LIBRARY} DIRECTORY)

add_library(vkfuse_shaderc INTERFACE)
target_include_directories(vkfuse_shaderc SYSTEM INTERFACE ${SHADERC_INCLUDE_DIR})
if(SHADERC_LIBRARY MATCHES "\\.a$")
  # Debian's "combined" archive leaves out glslang and SPIRV-Tools, whose own split varies by release.
  set(shaderc_parts)
  foreach(part glslang MachineIndependent GenericCodeGen OSDependent OGLCompiler HLSL SPIRV
               SPIRV-Tools-opt SPIRV-Tools)
    find_library(SHADERC_PART_${part} ${part} HINTS ${SHADERC_LIBRARY_DIR})
    if(SHADERC_PART_${part})
      list(APPEND shaderc_parts ${SHADERC_PART_${part}})
    endif()
  endforeach()
  target_link_libraries(vkfuse_shaderc INTERFACE
    -Wl,--start-group ${SHADERC_LIBRARY} ${shaderc_parts} -Wl,--end-group)
else()
  target_link_libraries(vkfuse_shaderc INTERFACE ${SHADERC_LIBRARY})
endif()

add_library(vkfuse_volk STATIC ${VOLK_INCLUDE_DIR}/volk.c)
target_include_directories(vkfuse_volk SYSTEM PUBLIC ${VULKAN_INCLUDE_DIR} ${VOLK_INCLUDE_DIR})
target_link_libraries(vkfuse_volk PUBLIC ${CMAKE_DL_LIBS})
set_target_properties(vkfuse_volk PROPERTIES C_VISIBILITY_PRESET hidden)
