# Data moves one way: file -> Graph -> passes -> Graph -> Plan -> Session -> results.
vkfuse_layer(base)
vkfuse_layer(graph USES base)
vkfuse_layer(formats USES graph)
vkfuse_layer(reference USES graph)
vkfuse_layer(passes USES graph reference)
vkfuse_layer(kernels USES graph)
vkfuse_layer(plan USES graph kernels)
vkfuse_layer(vulkan USES base)
vkfuse_layer(runtime USES formats passes plan vulkan)

target_link_libraries(vkfuse_base PUBLIC fmt::fmt Threads::Threads)
target_link_libraries(vkfuse_formats PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(vkfuse_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
