# find_package(aotc) gives the compiler as aotc::aotc, and
#
#   aotc_add_model(<target> <model> [NAME <prefix>] [OPTIONS <aotc flag>...])
#
# which compiles a model into a static library. Link to <target> and include "<prefix>.h"; the prefix is the target's
# name by default. Relative paths, also in OPTIONS, start at the current source folder. The model is compiled again
# when it, its external data, a rule file or aotc changes.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(aotc_FOUND FALSE)
  set(aotc_NOT_FOUND_MESSAGE "aotc's package needs CMake 3.21 or later")
  return()
endif()

if(NOT TARGET aotc::aotc)
  get_filename_component(_aotc_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_aotc_program "${_aotc_here}/../../../bin/aotc" ABSOLUTE)
  add_executable(aotc::aotc IMPORTED GLOBAL)
  set_target_properties(aotc::aotc PROPERTIES IMPORTED_LOCATION "${_aotc_program}")
  unset(_aotc_here)
  unset(_aotc_program)
endif()

# Makes the paths among aotc's flags absolute. CMake would look for a relative one of the depfile in the build folder.
function(_aotc_absolute_paths list)
  set(takes_path "--rules|--quantize|--quantize-data|--tuning|--model-weights")
  set(words "")
  set(previous "")
  foreach(word IN LISTS ${list})
    if(previous MATCHES "^(${takes_path})$")
      cmake_path(ABSOLUTE_PATH word)
    elseif(word MATCHES "^(${takes_path})=|\\.npy$" AND word MATCHES "^(.+)=(.+)$")
      cmake_path(ABSOLUTE_PATH CMAKE_MATCH_2 OUTPUT_VARIABLE path)
      set(word "${CMAKE_MATCH_1}=${path}")
    endif()
    list(APPEND words "${word}")
    set(previous "${word}")
  endforeach()
  set(${list} "${words}" PARENT_SCOPE)
endfunction()

# What models compiled with --runtime link share. It is built from source, so that it suits a cross-compiler too.
function(_aotc_add_runtime)
  if(TARGET aotc_rt)
    return()
  endif()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/aotc_rt.c")
  add_custom_command(
    OUTPUT "${source}"
    COMMAND aotc::aotc runtime -o "${source}"
    DEPENDS "$<TARGET_FILE:aotc::aotc>"
    VERBATIM)
  _aotc_add_library(aotc_rt "${source}")
endfunction()

function(_aotc_add_library target)
  add_library(${target} STATIC ${ARGN})
  if(UNIX AND NOT APPLE)
    target_link_libraries(${target} PUBLIC m)
  endif()
  # Kernels that are not optimised run tens of times slower, and CMake's default is not to optimise.
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE "$<$<OR:$<CONFIG:>,$<CONFIG:Debug>>:-O2>")
  endif()
endfunction()

function(aotc_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME" "OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "aotc_add_model: put OPTIONS before aotc's flags: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "aotc_add_model: models become C, so add C to project(... LANGUAGES ...)")
  endif()
  if(NOT arg_NAME)
    string(MAKE_C_IDENTIFIER "${target}" arg_NAME)
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  _aotc_absolute_paths(arg_OPTIONS)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.aotc")
  set(stem "${folder}/${arg_NAME}")
  file(MAKE_DIRECTORY "${folder}")

  add_custom_command(
    OUTPUT "${stem}.c" "${stem}.h"
    COMMAND aotc::aotc "${model}" -o "${stem}.c" --depfile "${stem}.d" ${arg_OPTIONS}
    DEPENDS "${model}" "$<TARGET_FILE:aotc::aotc>"
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling model ${target}"
    VERBATIM)

  _aotc_add_library(${target} "${stem}.c" "${stem}.h")
  target_include_directories(${target} PUBLIC "${folder}")
  if(arg_OPTIONS MATCHES "(^|;)--threads[;=]")
    find_package(Threads REQUIRED)
    target_link_libraries(${target} PUBLIC Threads::Threads)
  endif()
  if(arg_OPTIONS MATCHES "(^|;)--runtime[;=]link(;|$)")
    _aotc_add_runtime()
    target_link_libraries(${target} PUBLIC aotc_rt)
  endif()
endfunction()
