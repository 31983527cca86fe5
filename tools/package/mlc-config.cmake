# Defines mlc::mlc, which compiles models, mlc::tasks, which does whole jobs with them, and
# mlc::runtime, which runs what `mlc compile` wrote.
if(TARGET mlc::mlc)
  return()
endif()
get_filename_component(_mlc_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

# A C++ program must load the C++ library in lib/mlc, which may be newer than the one it links with.
add_library(mlc::mlc SHARED IMPORTED)
set_target_properties(mlc::mlc PROPERTIES
  IMPORTED_LOCATION "${_mlc_prefix}/lib/libmlc.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_mlc_prefix}/include/mlc"
  INTERFACE_LINK_OPTIONS "LINKER:-rpath,${_mlc_prefix}/lib/mlc;LINKER:--allow-shlib-undefined")

add_library(mlc::tasks SHARED IMPORTED)
set_target_properties(mlc::tasks PROPERTIES
  IMPORTED_LOCATION "${_mlc_prefix}/lib/libmlc_tasks.so"
  INTERFACE_LINK_LIBRARIES mlc::mlc)

add_library(mlc::runtime SHARED IMPORTED)
set_target_properties(mlc::runtime PROPERTIES
  IMPORTED_LOCATION "${_mlc_prefix}/lib/libmlc_runtime.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_mlc_prefix}/include/mlc")

unset(_mlc_prefix)
