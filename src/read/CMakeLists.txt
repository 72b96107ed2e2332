lance_nd_layer(read
  USES lance_nd_table lance_nd_sql ArrowAcero::arrow_acero_shared Parquet::parquet_shared
  TESTS_USE lance_nd_write)
