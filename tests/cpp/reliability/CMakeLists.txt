add_executable(simulation_test
  actor.cc model.cc operations.cc sample_rows.cc scheduler.cc seeded_random.cc simulation.cc
  simulation_test.cc)
add_executable(threads_test sample_rows.cc threads_test.cc)

foreach(name simulation threads)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
  target_link_libraries(${name}_test PRIVATE lance_nd_archive PkgConfig::netcdf GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test)
endforeach()
add_dependencies(simulation_test lance-nd-worker)

# tests/python/reliability preloads these into the command.
foreach(name disk_shim mount_shim)
  add_library(${name} MODULE ${name}.cc)
  target_compile_options(${name} PRIVATE -O1 -U_FORTIFY_SOURCE)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
endforeach()
