lance_nd_layer(nd
  SOURCES
    casts.cc convert.cc fragment_builder.cc layout.cc merge.cc router.cc row_reader.cc
    row_routing.cc scanner.cc selection.cc slices.cc stats.cc table.cc validate.cc widen.cc
    writer.cc
  USES lance_nd_table lance_nd_sql)
