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
if(TARGET vkfuse_provider)
  set_target_properties(vkfuse_provider PROPERTIES INSTALL_RPATH $ORIGIN/vkfuse)
  install(TARGETS vkfuse_provider)
endif()
install(RUNTIME_DEPENDENCY_SET carried DESTINATION ${private_lib_dir} PRE_EXCLUDE_REGEXES ${system_libraries})

vkfuse_install_licences("\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DOCDIR}/licenses")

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
