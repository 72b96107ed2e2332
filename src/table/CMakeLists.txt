lance_nd_layer(table
  SOURCES
    bitmap.cc commit.cc deletions.cc environment.cc features.cc fragment_reader.cc history.cc
    indices.cc lease.cc lineage.cc manifest.cc new_files.cc row_weights.cc side_versions.cc
    snapshot.cc tags.cc task.cc transaction.cc withheld.cc
  USES lance_nd_file nlohmann_json::nlohmann_json ${ROARING_LIBRARY})
set_source_files_properties(manifest.cc task.cc PROPERTIES
  COMPILE_DEFINITIONS LANCE_ND_VERSION="${PROJECT_VERSION}")

if(LANCE_ND_TESTS)
  add_executable(table_driver ${PROJECT_SOURCE_DIR}/tests/cpp/table/driver.cc)
  target_compile_options(table_driver PRIVATE -O0)
  target_link_libraries(table_driver PRIVATE lance_nd_table)
endif()
