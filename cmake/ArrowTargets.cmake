# Defines the shared-library targets of Arrow, ArrowCompute, ArrowAcero and Parquet: from an installed
# Arrow C++ if there is one, else from the libraries in the pyarrow wheel. The Python package shares
# a process with pyarrow, so it always gets pyarrow's.

if(NOT LANCE_ND_PYTHON)
  find_package(Arrow 21 CONFIG QUIET)
endif()

if(NOT Arrow_FOUND)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import pyarrow as a, sys; print(a.__path__[0], a.cpp_version, sys.prefix, sep=';', end='')"
    OUTPUT_VARIABLE pyarrow_facts
    RESULT_VARIABLE pyarrow_missing
    ERROR_QUIET)
  if(pyarrow_missing)
    message(FATAL_ERROR "${Python_EXECUTABLE} has no pyarrow, which supplies Arrow C++. "
                        "Run ./dev build, or: pip install pyarrow")
  endif()
  list(POP_FRONT pyarrow_facts pyarrow_folder pyarrow_version python_prefix)
  file(GLOB bundled_arrow "${pyarrow_folder}/libarrow.so.*")
endif()

if(bundled_arrow)
  set(LANCE_ND_PYARROW_DIR ${pyarrow_folder})
  include(${CMAKE_CURRENT_LIST_DIR}/PyarrowTargets.cmake)
  lance_nd_stable_path(arrow_headers arrow ${pyarrow_folder}/include)
  lance_nd_import_from_pyarrow(Arrow::arrow_shared arrow ${pyarrow_folder} ${arrow_headers})
  lance_nd_import_from_pyarrow(ArrowCompute::arrow_compute_shared arrow_compute
    ${pyarrow_folder} ${arrow_headers})
  lance_nd_import_from_pyarrow(ArrowAcero::arrow_acero_shared arrow_acero
    ${pyarrow_folder} ${arrow_headers})
  lance_nd_import_from_pyarrow(Parquet::parquet_shared parquet ${pyarrow_folder} ${arrow_headers})
else()
  # A pyarrow from conda has no libraries of its own; it uses those of its environment.
  if(NOT Arrow_FOUND)
    find_package(Arrow ${pyarrow_version} EXACT CONFIG REQUIRED HINTS ${python_prefix})
  endif()
  find_package(ArrowCompute CONFIG REQUIRED HINTS ${python_prefix})
  find_package(ArrowAcero CONFIG REQUIRED HINTS ${python_prefix})
  find_package(Parquet CONFIG REQUIRED HINTS ${python_prefix})
endif()
