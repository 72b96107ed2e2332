# What the library links: it starts workers and talks to them.
set(client
  worker/channel.cc worker/protocol.cc worker/read_files.cc worker/read_tiles.cc
  worker/worker_process.cc worker/write_files.cc)
lance_nd_layer(formats_client SOURCES ${client} USES lance_nd_base)

# What the worker runs. Nothing else may link libnetcdf, or the HDF5 that it is built on.
find_package(HDF5 REQUIRED COMPONENTS C HL)
lance_nd_layer(formats HOT
  EXCEPT ${client} worker/worker_main.cc
  USES
    lance_nd_model_record lance_nd_formats_client hdf5::hdf5 hdf5::hdf5_hl
    PkgConfig::netcdf PkgConfig::zstd ZLIB::ZLIB
    BZip2::BZip2 lzf::lzf PkgConfig::blosc PkgConfig::deflate PkgConfig::lz4)

# These hold the loops over all values, which -O2 does not vectorise.
set_source_files_properties(cf/decode_numbers.cc netcdf/chunks.cc netcdf/classic_reader.cc
  PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-math-errno;-fno-trapping-math")

add_library(lance_nd_worker_main OBJECT worker/worker_main.cc)
target_link_libraries(lance_nd_worker_main PUBLIC lance_nd_formats)
add_executable(lance-nd-worker)
target_link_libraries(lance-nd-worker PRIVATE lance_nd_worker_main)

if(LANCE_ND_TESTS)
  set(tests ${PROJECT_SOURCE_DIR}/tests/cpp/formats)
  add_executable(faulty_worker ${tests}/faulty_libnetcdf.cc)
  target_link_libraries(faulty_worker PRIVATE lance_nd_worker_main)
  target_sources(formats_test PRIVATE ${tests}/fixtures.cc)
  add_dependencies(formats_test lance-nd-worker faulty_worker)
  target_compile_definitions(formats_test PRIVATE
    FAULTY_WORKER="$<TARGET_FILE:faulty_worker>" LANCE_ND_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()
