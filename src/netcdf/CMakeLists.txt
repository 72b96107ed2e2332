add_subdirectory(codec)

lance_nd_layer(netcdf
  SOURCES downloads.cc export.cc ingest.cc load.cc sources.cc sync.cc sync_plan.cc
  USES lance_nd_maintenance lance_nd_netcdf_client)
