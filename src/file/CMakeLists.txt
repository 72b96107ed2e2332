lance_nd_layer(file HOT
  SOURCES
    byte_check.cc codec_choice.cc compression.cc dictionary.cc encoding_options.cc file_bytes.cc
    file_reader.cc file_writer.cc from_arrow.cc full_zip.cc kernels.cc leaf.cc levels.cc
    mini_block_decoder.cc mini_block_encoder.cc page.cc page_decoder.cc page_encoder.cc
    page_sink.cc parallel_writes.cc proto.cc schema.cc stored_page.cc to_arrow.cc value_codecs.cc
  USES lance_nd_store PkgConfig::hwy PkgConfig::lz4 PkgConfig::zstd
  TESTS damage_test.cc forged_test.cc kernels_test.cc)
target_include_directories(lance_nd_file SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
# Highway compiles this once for each instruction set.
set_source_files_properties(kernels.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
