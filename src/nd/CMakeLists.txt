lance_nd_layer(nd
  SOURCES
    alter.cc casts.cc cell_slices.cc convert.cc fragment_builder.cc fragment_rows.cc layout.cc
    merge.cc open_fragments.cc query.cc router.cc row_reader.cc row_routing.cc save_points.cc
    scanner.cc settings.cc shared_write.cc slices.cc stack.cc stats.cc stats_renewal.cc table.cc
    validate.cc writer.cc
  USES lance_nd_read Parquet::parquet_shared
  TESTS
    casting_test.cc cost_test.cc expressions_test.cc limits_test.cc parallelism_test.cc
    reading_test.cc writer_test.cc)
