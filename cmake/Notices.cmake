set(system_libraries "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so)")

# Installs the licences of the other shared libraries that the command links, and of the code that is compiled in.
function(vkfuse_install_licences folder)
  find_path(CLI11_HEADER_DIR CLI/CLI.hpp)
  find_path(JSON_HEADER_DIR nlohmann/json.hpp)
  find_path(SPDLOG_HEADER_DIR spdlog/spdlog.h)
  find_path(FMT_HEADER_DIR fmt/format.h)
  set(compiled_in ${CLI11_HEADER_DIR}/CLI/CLI.hpp ${JSON_HEADER_DIR}/nlohmann/json.hpp ${SHADERC_LIBRARY} ${shaderc_parts}
    ${RAPIDJSON_INCLUDE_DIR}/rapidjson/reader.h
    ${UTFCPP_INCLUDE_DIR}/utf8.h ${XXHASH_INCLUDE_DIR}/xxhash.h ${FAST_FLOAT_INCLUDE_DIR}/fast_float/fast_float.h
    ${VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h
    ${SPDLOG_HEADER_DIR}/spdlog/spdlog.h ${FMT_HEADER_DIR}/fmt/format.h)
  if(TARGET vkfuse_provider)
    list(APPEND compiled_in ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_cxx_api.h)
  endif()
  get_filename_component(conda_prefix ${VKFUSE_VULKAN_PREFIX} REALPATH)
  install(CODE "
    cmake_policy(VERSION 3.21)
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:vkfuse_app> RESOLVED_DEPENDENCIES_VAR third_party_files
      PRE_EXCLUDE_REGEXES [[${system_libraries}]])
    set(compiled_in [[${compiled_in}]])
    list(APPEND third_party_files \${compiled_in})
    set(conda_prefix [[${conda_prefix}]])
    set(licences_dir \"${folder}\")
    include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Licences.cmake]])")
endfunction()
