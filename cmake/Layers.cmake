add_library(lance_nd_settings INTERFACE)
target_include_directories(lance_nd_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(lance_nd_settings INTERFACE
  -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -fno-semantic-interposition
  # Decoded values must equal NumPy's, which never fuses a multiplication with an addition.
  -ffp-contract=off)
target_link_libraries(lance_nd_settings INTERFACE Arrow::arrow_shared fmt::fmt Threads::Threads)

# Declares the static library lance_nd_<name>, of all sources below this folder unless SOURCES names
# some, and a test program of tests/cpp/<name>. The tests link only this layer, what it USES and
# what the TESTS_USE, so a call into a later layer fails to link.
function(lance_nd_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "HOT" "" "SOURCES;EXCEPT;USES;TESTS_USE")
  if(NOT layer_SOURCES)
    file(GLOB_RECURSE layer_SOURCES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
  endif()
  foreach(start ${layer_EXCEPT})
    list(FILTER layer_SOURCES EXCLUDE REGEX "^${start}")
  endforeach()
  add_library(lance_nd_${name} STATIC ${layer_SOURCES})
  target_link_libraries(lance_nd_${name} PUBLIC lance_nd_settings ${layer_USES})
  if(layer_HOT AND NOT LANCE_ND_SANITIZER)  # GCC inlines less in a large unit.
    set_target_properties(lance_nd_${name} PROPERTIES UNITY_BUILD OFF)
  endif()
  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/cpp/${name}/*_test.cc)
  if(LANCE_ND_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
    target_compile_options(${name}_test PRIVATE -O0)  # Optimising tests only slows the build.
    target_link_libraries(${name}_test PRIVATE
      lance_nd_${name} ${layer_TESTS_USE} GTest::gmock GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()

# Declares `lance_nd`, the one library that users link, from these layers.
function(lance_nd_shared_library)
  add_library(lance_nd SHARED)
  add_library(lance_nd::lance_nd ALIAS lance_nd)
  foreach(layer ${ARGN})
    target_sources(lance_nd PRIVATE $<TARGET_OBJECTS:lance_nd_${layer}>)
    target_link_libraries(lance_nd PRIVATE $<BUILD_INTERFACE:lance_nd_${layer}>)
  endforeach()
  target_link_libraries(lance_nd PUBLIC Arrow::arrow_shared)
  target_include_directories(lance_nd PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_compile_features(lance_nd PUBLIC cxx_std_20)
  # Calls within the library need no lookup when it is loaded.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(lance_nd PRIVATE
    LINKER:-Bsymbolic-functions LINKER:--version-script=${exports} ${lance_nd_no_undefined})
  set_target_properties(lance_nd PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
endfunction()
