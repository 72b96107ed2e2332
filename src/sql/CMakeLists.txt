lance_nd_layer(sql
  SOURCES
    arrow_expression.cc arrow_functions.cc binder.cc casts.cc cells.cc compare.cc evaluation.cc
    float_kernels.cc functions.cc gatherer.cc grid.cc grid_builder.cc lexer.cc lists.cc literals.cc
    logic.cc masks.cc node.cc numbers.cc parser.cc point_columns.cc point_reader.cc points.cc
    predicate.cc program.cc reductions.cc refusals.cc scope.cc screening.cc sort_key.cc source.cc
    stats.cc texts.cc time_functions.cc times.cc types.cc
  USES lance_nd_model ArrowCompute::arrow_compute_shared PkgConfig::hwy
  TESTS predicate_test.cc variables_test.cc)

# Highway compiles this once for each instruction set.
set_source_files_properties(float_kernels.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(LANCE_ND_TESTS)
  # The differential tests in Python ask this program for the layer's answers.
  add_executable(sql_driver ${PROJECT_SOURCE_DIR}/tests/cpp/sql/driver.cc)
  target_compile_options(sql_driver PRIVATE -O0)
  target_link_libraries(sql_driver PRIVATE lance_nd_sql)
endif()
