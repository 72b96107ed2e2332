# What the library links: it starts workers and talks to them.
lance_nd_layer(netcdf_client
  SOURCES channel.cc message.cc protocol.cc read_files.cc worker_process.cc write_files.cc
  USES lance_nd_base ${CMAKE_DL_LIBS})

# What the worker runs. Nothing else may link libnetcdf.
lance_nd_layer(netcdf_codec
  SOURCES
    attributes.cc calendar.cc cf_attributes.cc classic_reader.cc classic_writer.cc coordinates.cc
    decode.cc decode_numbers.cc decode_times.cc encode_afresh.cc fixes.cc model.cc nested.cc
    netcdf4_reader.cc netcdf4_writer.cc packed.cc publish.cc rebuild.cc record_reader.cc
    record_writer.cc restore_numbers.cc source_bytes.cc strings.cc text.cc time_units.cc
  USES
    lance_nd_netcdf_client nlohmann_json::nlohmann_json PkgConfig::netcdf PkgConfig::zstd ZLIB::ZLIB)

# These hold the loops over all values, which -O2 does not vectorise.
set_source_files_properties(classic_reader.cc decode_numbers.cc restore_numbers.cc text.cc
  PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-math-errno;-fno-trapping-math")

add_executable(lance-nd-worker worker_main.cc)
target_link_libraries(lance-nd-worker PRIVATE lance_nd_netcdf_codec)
