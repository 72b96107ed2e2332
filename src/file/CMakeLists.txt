lance_nd_layer(file HOT USES lance_nd_store PkgConfig::hwy PkgConfig::lz4 PkgConfig::zstd)
target_include_directories(lance_nd_file SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
# Highway compiles this once for each instruction set.
set_source_files_properties(encodings/kernels.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
