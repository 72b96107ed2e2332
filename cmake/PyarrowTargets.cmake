# The pyarrow wheel has Arrow's libraries and headers, but no CMake package for them.
function(lance_nd_import_from_pyarrow target name folder headers)
  file(GLOB library "${folder}/lib${name}.so.*")
  if(NOT library)
    message(FATAL_ERROR "No lib${name} in ${folder}; pyarrow 21 or later is needed.")
  endif()
  list(GET library 0 library)
  if(NOT TARGET ${target})
    add_library(${target} SHARED IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${library}"
      INTERFACE_INCLUDE_DIRECTORIES "${headers}")
  endif()
endfunction()
