lance_nd_layer(task USES lance_nd_table)
target_compile_definitions(lance_nd_task PRIVATE LANCE_ND_VERSION="${PROJECT_VERSION}")
