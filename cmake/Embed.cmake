# vkfuse_embed(TARGET NAME FILE...) lets TARGET `#include "NAME.inc"` inside an initializer list. It holds one
# {"file name", "content"} pair for each text file, and is rebuilt when one changes.
if(CMAKE_SCRIPT_MODE_FILE)
  set(rows "")
  foreach(path IN LISTS FILES)
    get_filename_component(name ${path} NAME)
    file(READ ${path} content)
    string(APPEND rows "{\"${name}\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "${rows}")
  return()
endif()

function(vkfuse_embed target name)
  set(folder ${PROJECT_BINARY_DIR}/embedded/${name})
  add_custom_command(OUTPUT ${folder}/${name}.inc
    COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DOUTPUT=${folder}/${name}.inc -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${name}.inc)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
