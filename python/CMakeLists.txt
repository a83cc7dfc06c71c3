# The wheel: the module, the provider and the command, side by side in the package. scripts/wheel_backend.py
# fetches what they need, and has auditwheel put the shared libraries in.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# With nanobind's own code in a package of its own, the stable ABI reaches back beyond Python 3.12.
nanobind_add_module(_native BACKEND_MODULE nanobind_backend NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE vkfuse_reports vkfuse_pictures vkfuse_keywords)
target_compile_definitions(_native PRIVATE VKFUSE_VERSION="${PROJECT_VERSION}")
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
vkfuse_warnings(_native)

set_target_properties(_native vkfuse_provider vkfuse_app PROPERTIES INSTALL_RPATH ${SHADERC_LIBRARY_DIR})
install(TARGETS _native vkfuse_provider vkfuse_app DESTINATION vkfuse)
install(FILES _vkfuse_command.py DESTINATION .)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/models DESTINATION vkfuse)
get_filename_component(nanobind_root ${nanobind_DIR}/../.. ABSOLUTE)
file(GLOB_RECURSE nanobind_licence ${nanobind_root}/nanobind-*.dist-info/LICENSE)
install(FILES ${nanobind_licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/nanobind)
vkfuse_install_licences(${SKBUILD_METADATA_DIR}/licenses)
