# Defines Arrow::arrow_shared and ArrowCompute::arrow_compute_shared: from an installed Arrow C++
# if there is one, else from the libraries in the pyarrow wheel.

find_package(Arrow 21 CONFIG QUIET)
if(Arrow_FOUND)
  find_package(ArrowCompute CONFIG REQUIRED)
  return()
endif()

if(NOT LANCE_ND_PYARROW_DIR)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE LANCE_ND_PYARROW_DIR
    RESULT_VARIABLE pyarrow_missing)
  if(pyarrow_missing)
    message(FATAL_ERROR "Found neither Arrow C++ nor pyarrow. Run ./dev build, or install one.")
  endif()
endif()

function(lance_nd_import_from_pyarrow target name)
  file(GLOB library "${LANCE_ND_PYARROW_DIR}/lib${name}.so.*")
  if(NOT library)
    message(FATAL_ERROR "No lib${name} in ${LANCE_ND_PYARROW_DIR}; pyarrow 21 or later is needed.")
  endif()
  list(GET library 0 library)
  if(NOT TARGET ${target})
    add_library(${target} SHARED IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${library}"
      INTERFACE_INCLUDE_DIRECTORIES "${LANCE_ND_PYARROW_DIR}/include")
  endif()
endfunction()

lance_nd_import_from_pyarrow(Arrow::arrow_shared arrow)
lance_nd_import_from_pyarrow(ArrowCompute::arrow_compute_shared arrow_compute)
