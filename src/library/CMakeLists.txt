lance_nd_layer(library USES lance_nd_archive)

lance_nd_shared_library(
  base store file table model_time model_record model sql task read write maintenance
  formats_client archive library)
