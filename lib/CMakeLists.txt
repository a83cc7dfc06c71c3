# Data moves one way: file -> Graph -> passes -> Graph -> Plan -> Session -> results.
vkfuse_layer(base)
vkfuse_layer(graph USES base)
vkfuse_layer(formats USES graph)
vkfuse_layer(pictures USES formats)
vkfuse_layer(reference USES graph)
vkfuse_layer(passes USES graph reference)
vkfuse_layer(kernels USES graph)
vkfuse_layer(plan USES graph kernels)
vkfuse_layer(vulkan USES base)
vkfuse_layer(runtime USES formats passes plan vulkan)

target_link_libraries(vkfuse_base PUBLIC fmt::fmt Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(vkfuse_base SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
file(GLOB shaders CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/shaders/*)
vkfuse_embed(vkfuse_kernels shaders ${shaders})
target_link_libraries(vkfuse_formats PRIVATE nlohmann_json::nlohmann_json Iconv::Iconv PkgConfig::MINIZIP)
target_include_directories(vkfuse_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(vkfuse_pictures PRIVATE PkgConfig::CODECS GIF::GIF)
target_include_directories(vkfuse_pictures SYSTEM PRIVATE ${TIFF_INCLUDE_DIRS} ${HEIF_INCLUDE_DIRS})
target_compile_definitions(vkfuse_pictures PRIVATE VKFUSE_HEIF=$<BOOL:${VKFUSE_HEIF}>)
# GCC vectorizes loops of an unknown length only at -O3.
target_compile_options(vkfuse_pictures PRIVATE $<$<CONFIG:Release>:-O3>)
file(GLOB page CONFIGURE_DEPENDS formats/page/*)
vkfuse_embed(vkfuse_formats page ${page})
# In an object of its own, so that the library holds no call of setenv.
set_source_files_properties(vulkan/bundled.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(vkfuse_vulkan PUBLIC vkfuse_volk PRIVATE vkfuse_shaderc)
target_link_libraries(vkfuse_runtime PRIVATE nlohmann_json::nlohmann_json)

# libvkfuse.so exports the C API of include/vkfuse and nothing else.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(vkfuse_library SHARED ${api_sources})
set_target_properties(vkfuse_library PROPERTIES
  OUTPUT_NAME vkfuse EXPORT_NAME vkfuse VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_include_directories(vkfuse_library PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(vkfuse_library PRIVATE VKFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(vkfuse_library PRIVATE vkfuse_runtime)
target_link_options(vkfuse_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
vkfuse_warnings(vkfuse_library)
