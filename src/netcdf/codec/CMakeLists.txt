# What the library links: it starts workers and talks to them.
lance_nd_layer(netcdf_client
  SOURCES channel.cc message.cc protocol.cc read_files.cc worker_process.cc write_files.cc
  USES lance_nd_base)

# What the worker runs. Nothing else may link libnetcdf, or the HDF5 that it is built on.
find_package(HDF5 REQUIRED COMPONENTS C HL)
lance_nd_layer(netcdf_codec HOT
  SOURCES
    allowance.cc attributes.cc cf_attributes.cc classic_reader.cc classic_writer.cc
    coordinates.cc decode.cc decode_numbers.cc decode_times.cc encode_afresh.cc file_limits.cc
    fixes.cc gzip.cc hdf5_view.cc legal_names.cc model.cc nested.cc netcdf4_reader.cc
    netcdf4_writer.cc packed.cc publish.cc rebuild.cc record_reader.cc record_writer.cc
    restore_numbers.cc signatures.cc source_bytes.cc store_numbers.cc strings.cc text.cc
  USES
    lance_nd_model_time lance_nd_netcdf_client hdf5::hdf5 hdf5::hdf5_hl nlohmann_json::nlohmann_json PkgConfig::netcdf
    PkgConfig::zstd ZLIB::ZLIB
  TESTS
    bad_input_test.cc decode_test.cc export_test.cc fixtures.cc hdf5_test.cc limits_test.cc
    workers_test.cc)

# These hold the loops over all values, which -O2 does not vectorise.
set_source_files_properties(classic_reader.cc decode_numbers.cc restore_numbers.cc text.cc
  PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-math-errno;-fno-trapping-math")

add_library(lance_nd_worker_main OBJECT worker_main.cc)
target_link_libraries(lance_nd_worker_main PUBLIC lance_nd_netcdf_codec)
add_executable(lance-nd-worker)
target_link_libraries(lance-nd-worker PRIVATE lance_nd_worker_main)

if(LANCE_ND_TESTS)
  add_executable(faulty_worker ${PROJECT_SOURCE_DIR}/tests/cpp/netcdf_codec/faulty_libnetcdf.cc)
  target_link_libraries(faulty_worker PRIVATE lance_nd_worker_main)
  add_dependencies(netcdf_codec_test lance-nd-worker faulty_worker)
  target_compile_definitions(netcdf_codec_test PRIVATE
    FAULTY_WORKER="$<TARGET_FILE:faulty_worker>" LANCE_ND_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()
