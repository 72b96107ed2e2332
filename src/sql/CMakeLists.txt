lance_nd_layer(sql USES lance_nd_model ArrowCompute::arrow_compute_shared PkgConfig::hwy)

# Highway compiles this once for each instruction set.
set_source_files_properties(functions/float_kernels.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(LANCE_ND_TESTS)
  # The differential tests in Python ask this program for the layer's answers.
  add_executable(sql_driver ${PROJECT_SOURCE_DIR}/tests/cpp/sql/driver.cc)
  target_compile_options(sql_driver PRIVATE -O0)
  target_link_libraries(sql_driver PRIVATE lance_nd_sql)
endif()
