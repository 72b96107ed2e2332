add_subdirectory(codec)

lance_nd_layer(netcdf
  SOURCES export.cc ingest.cc sources.cc
  USES lance_nd_maintenance lance_nd_netcdf_client)
