find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
# In a wheel they are compiled in, since a built library would want a newer C++ runtime than the user's.
set(FMT_TARGET $<IF:$<BOOL:${SKBUILD}>,fmt::fmt-header-only,fmt::fmt>)
set(SPDLOG_TARGET $<IF:$<BOOL:${SKBUILD}>,spdlog::spdlog_header_only,spdlog::spdlog>)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libpng libwebp libwebpdemux libexif lcms2)
find_package(GIF 5 REQUIRED)
# These two are loaded from the system when a picture needs them, so only their headers count here.
find_path(TIFF_INCLUDE_DIRS tiffio.h REQUIRED)
if(VKFUSE_HEIF)
  find_path(HEIF_INCLUDE_DIRS libheif/heif.h REQUIRED)
endif()

# scripts/build puts a current Vulkan stack in .deps/vulkan where it can. Only these searches look there, so
# that nothing else is taken from that prefix by accident.
set(VKFUSE_VULKAN_PREFIX ${PROJECT_SOURCE_DIR}/.deps/vulkan CACHE PATH "Searched first for shaderc and Vulkan")
set(vulkan_hints HINTS ${VKFUSE_VULKAN_PREFIX} $ENV{VULKAN_SDK})
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h ${vulkan_hints} PATH_SUFFIXES include REQUIRED)
find_path(SHADERC_INCLUDE_DIR shaderc/shaderc.h ${vulkan_hints} PATH_SUFFIXES include REQUIRED)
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
