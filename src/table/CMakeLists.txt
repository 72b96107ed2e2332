lance_nd_layer(table USES lance_nd_file nlohmann_json::nlohmann_json ${ROARING_LIBRARY})
set_source_files_properties(manifest.cc PROPERTIES
  COMPILE_DEFINITIONS LANCE_ND_VERSION="${PROJECT_VERSION}")

if(LANCE_ND_TESTS)
  add_executable(table_driver ${PROJECT_SOURCE_DIR}/tests/cpp/table/driver.cc)
  target_compile_options(table_driver PRIVATE -O0)
  target_link_libraries(table_driver PRIVATE lance_nd_table)
endif()
