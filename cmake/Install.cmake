# The installed tree needs nothing from the checkout and works wherever it is moved: it carries the shared
# libraries that it was linked with, all but the C and C++ runtimes, and finds them by relative paths.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(private_lib_dir ${CMAKE_INSTALL_LIBDIR}/vkfuse)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vkfuse)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(vkfuse_app PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}/vkfuse)
set_target_properties(vkfuse_library PROPERTIES INSTALL_RPATH $ORIGIN/vkfuse)

# The build tree reaches a bundled shaderc by a relative link, so the checkout may move too. It also spares
# the run path CMake's padding, an empty entry that would load libraries from the working folder.
cmake_path(IS_PREFIX VKFUSE_VULKAN_PREFIX ${SHADERC_LIBRARY_DIR} shaderc_is_bundled)
if(shaderc_is_bundled)
  file(RELATIVE_PATH to_shaderc ${PROJECT_BINARY_DIR}/lib ${SHADERC_LIBRARY_DIR})
  file(CREATE_LINK ${to_shaderc} ${PROJECT_BINARY_DIR}/lib/vkfuse SYMBOLIC)
  set_property(TARGET vkfuse_app APPEND PROPERTY INSTALL_RPATH $ORIGIN/lib/vkfuse)
  set_target_properties(vkfuse_app vkfuse_library PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endif()

install(TARGETS vkfuse_app RUNTIME_DEPENDENCY_SET carried)
install(TARGETS vkfuse_library EXPORT vkfuse INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
set(system_libraries "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so)")
install(RUNTIME_DEPENDENCY_SET carried DESTINATION ${private_lib_dir} PRE_EXCLUDE_REGEXES ${system_libraries})

# The licences of those libraries, and of the code that is compiled in.
find_path(CLI11_HEADER_DIR CLI/CLI.hpp)
find_path(JSON_HEADER_DIR nlohmann/json.hpp)
set(compiled_in ${CLI11_HEADER_DIR}/CLI/CLI.hpp ${JSON_HEADER_DIR}/nlohmann/json.hpp ${SHADERC_LIBRARY} ${shaderc_parts}
  ${PROTOZERO_INCLUDE_DIR}/protozero/pbf_reader.hpp ${RAPIDJSON_INCLUDE_DIR}/rapidjson/reader.h
  ${UTFCPP_INCLUDE_DIR}/utf8.h ${XXHASH_INCLUDE_DIR}/xxhash.h
  ${VOLK_INCLUDE_DIR}/volk.c ${VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h)
get_filename_component(conda_prefix ${VKFUSE_VULKAN_PREFIX} REALPATH)
install(CODE "
  cmake_policy(VERSION 3.21)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:vkfuse_app> RESOLVED_DEPENDENCIES_VAR third_party_files
    PRE_EXCLUDE_REGEXES [[${system_libraries}]])
  set(compiled_in [[${compiled_in}]])
  list(APPEND third_party_files \${compiled_in})
  set(conda_prefix [[${conda_prefix}]])
  set(licences_dir \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DOCDIR}/licenses\")
  include([[${CMAKE_CURRENT_LIST_DIR}/Licences.cmake]])")

install(DIRECTORY lib/include/vkfuse TYPE INCLUDE)
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_DATADIR}/vkfuse)
install(DIRECTORY docs TYPE DOC)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)

install(EXPORT vkfuse NAMESPACE vkfuse:: FILE vkfuseConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(vkfuseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/vkfuseConfigVersion.cmake DESTINATION ${package_dir})
configure_file(cmake/vkfuse.pc.in vkfuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/vkfuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME vkfuse-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The vkfuse contributors")
set(CPACK_PACKAGE_DESCRIPTION "Reads ONNX and JSON graphs, fuses their operators, and generates their shaders.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6, libstdc++6, libvulkan1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mesa-vulkan-drivers | vulkan-icd, libtiff6 | libtiff5, libheif1")
include(CPack)
