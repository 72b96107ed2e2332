add_subdirectory(codec)

lance_nd_layer(netcdf
  SOURCES
    export.cc export_names.cc export_plan.cc ingest.cc load.cc run_task.cc sources.cc sync.cc
    sync_plan.cc transfers.cc
  USES lance_nd_maintenance lance_nd_netcdf_client)
