lance_nd_layer(read
  SOURCES
    fragment_columns.cc points.cc row_batches.cc row_names.cc row_order.cc selection.cc
    stats_link.cc units_check.cc
  USES lance_nd_table lance_nd_sql)
