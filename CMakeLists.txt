cmake_minimum_required(VERSION 3.22)
project(lance_nd VERSION 0.1.0 LANGUAGES C CXX)

option(LANCE_ND_TESTS "Build the tests and benchmarks" OFF)
option(LANCE_ND_PYTHON "Build the Python package" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Most of a file's time to compile goes into Arrow's headers, and a unit of many parses them once.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 15)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# The build tree is laid out like an installation, so that programs find each other alike in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/CompilerCache.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Layers.cmake)

foreach(layer
    base store file table model sql task read write maintenance formats archive library report cli)
  add_subdirectory(src/${layer})
endforeach()

# Everything but the tests and benchmarks.
add_custom_target(product)
add_dependencies(product lance-nd lance-nd-worker)

if(LANCE_ND_PYTHON)
  add_subdirectory(python)
  add_dependencies(product _native)
endif()

if(LANCE_ND_TESTS)
  add_subdirectory(tests/compatibility)
  add_subdirectory(tests/cpp/reliability)
endif()

if(LANCE_ND_SANITIZER STREQUAL "address")
  add_subdirectory(tests/fuzz)
endif()

if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
endif()
