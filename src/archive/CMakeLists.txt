lance_nd_layer(archive
  SOURCES
    bans.cc checksums.cc commit_rows.cc export.cc export_names.cc export_plan.cc export_journal.cc
    file_rows.cc folder_moves.cc ingest.cc load.cc matching.cc old_rows.cc patterns.cc run_task.cc scope.cc
    source_options.cc source_update.cc sources.cc sync.cc sync_guard.cc sync_plan.cc transfers.cc
  USES lance_nd_maintenance lance_nd_netcdf_client)
