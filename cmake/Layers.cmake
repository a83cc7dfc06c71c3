function(vkfuse_warnings target)
  # GCC 12 reports false overlaps (-Wrestrict) inside std::string, and takes the sources of a unity build for
  # headers (-Wsubobject-linkage).
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-subobject-linkage>"
    $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${VKFUSE_WERROR}>>:-Werror>)
endfunction()

# vkfuse_layer(NAME [MODULE] [USES layer...]) builds lib/NAME as the library vkfuse_NAME. Its include path holds only
# its own folder and those of the layers it uses, so an include against the flow does not compile.
function(vkfuse_layer name)
  cmake_parse_arguments(LAYER "MODULE" "" "USES" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/lib/${name})
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${folder} ${include_root}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${folder}/*.hpp)
  set(kind STATIC)
  if(LAYER_MODULE)
    set(kind MODULE)
  endif()
  add_library(vkfuse_${name} ${kind} ${sources} ${headers})
  set_target_properties(vkfuse_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(vkfuse_${name} PUBLIC ${include_root})
  list(TRANSFORM LAYER_USES PREPEND vkfuse_)
  target_link_libraries(vkfuse_${name} PUBLIC ${LAYER_USES})
  vkfuse_warnings(vkfuse_${name})
endfunction()
