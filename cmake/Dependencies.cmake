# Finds the system's libraries, and names all that are missing in one message.

set(missing_packages)
macro(lance_nd_need found debian_package)
  if(NOT ${found})
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

macro(lance_nd_need_package name debian_package)
  find_package(${name} QUIET)
  lance_nd_need(${name}_FOUND ${debian_package})
endmacro()

macro(lance_nd_need_module name module debian_package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  lance_nd_need(${name}_FOUND ${debian_package})
endmacro()

find_package(Threads REQUIRED)
lance_nd_need_package(BZip2 libbz2-dev)
lance_nd_need_package(CLI11 libcli11-dev)
lance_nd_need_package(EXPAT libexpat1-dev)
lance_nd_need_package(fmt libfmt-dev)
lance_nd_need_package(nlohmann_json nlohmann-json3-dev)
lance_nd_need_package(OpenSSL libssl-dev)
lance_nd_need_package(PkgConfig pkg-config)
lance_nd_need_package(ZLIB zlib1g-dev)

find_package(CURL 7.80 QUIET)
lance_nd_need(CURL_FOUND libcurl4-openssl-dev)

lance_nd_need_module(blosc blosc libblosc-dev)
lance_nd_need_module(deflate libdeflate libdeflate-dev)
lance_nd_need_module(hwy libhwy libhwy-dev)
lance_nd_need_module(lz4 liblz4 liblz4-dev)
lance_nd_need_module(netcdf netcdf libnetcdf-dev)
lance_nd_need_module(xxhash libxxhash libxxhash-dev)
lance_nd_need_module(zstd libzstd libzstd-dev)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
lance_nd_need(PROTOZERO_INCLUDE_DIR libprotozero-dev)
find_library(ROARING_LIBRARY roaring)
lance_nd_need(ROARING_LIBRARY libroaring-dev)

# Only some distributions give it a pkg-config file.
find_library(LZF_LIBRARY lzf)
find_path(LZF_INCLUDE_DIR lzf.h PATH_SUFFIXES liblzf)
if(LZF_LIBRARY AND LZF_INCLUDE_DIR)
  add_library(lzf::lzf UNKNOWN IMPORTED)
  set_target_properties(lzf::lzf PROPERTIES
    IMPORTED_LOCATION ${LZF_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${LZF_INCLUDE_DIR})
else()
  list(APPEND missing_packages liblzf-dev)
endif()

find_library(UDUNITS_LIBRARY udunits2)
find_path(UDUNITS_INCLUDE_DIR udunits2.h PATH_SUFFIXES udunits2)
find_path(UDUNITS_DATABASE_DIR udunits2.xml PATH_SUFFIXES share/xml/udunits share/udunits)
if(NOT (UDUNITS_LIBRARY AND UDUNITS_INCLUDE_DIR AND UDUNITS_DATABASE_DIR))
  list(APPEND missing_packages libudunits2-dev)
endif()

if(LANCE_ND_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  lance_nd_need(Python_FOUND python3-dev)
endif()

if(LANCE_ND_TESTS)
  lance_nd_need_package(GTest libgtest-dev)
  if(NOT TARGET GTest::gmock)
    list(APPEND missing_packages libgmock-dev)
  endif()
  enable_testing()
endif()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR
    "Libraries are missing. On Debian or Ubuntu:\n"
    "  sudo apt-get install ${missing_packages}\n"
    "Elsewhere, build in the conda environment of environment.yml; see docs/install.md.")
endif()

if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Without this, <fmt/core.h> no longer declares fmt::format.
  set_property(TARGET fmt::fmt APPEND PROPERTY
    INTERFACE_COMPILE_DEFINITIONS FMT_DEPRECATED_HEAVY_CORE)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/ArrowTargets.cmake)

if(LANCE_ND_PYTHON)
  # A copy, for the reason given at lance_nd_stable_path: nanobind would resolve a link.
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_cmake OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET nanobind_cmake PARENT_PATH nanobind_package)
  file(COPY ${nanobind_package}/ DESTINATION ${PROJECT_BINARY_DIR}/deps/nanobind)
  set(nanobind_DIR ${PROJECT_BINARY_DIR}/deps/nanobind/cmake)
endif()
