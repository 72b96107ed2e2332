# The worker links only these two parts.
lance_nd_layer(model_time
  SOURCES time/calendar.cc time/date_text.cc time/ticks.cc time/time_units.cc
  USES lance_nd_base)

file(GLOB record RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS record/*.cc)
lance_nd_layer(model_record HOT
  SOURCES ${record} USES lance_nd_model_time nlohmann_json::nlohmann_json PkgConfig::zstd)
# These hold loops over all values, which -O2 does not vectorise.
set_source_files_properties(record/restore_numbers.cc record/text.cc
  PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-math-errno;-fno-trapping-math")

lance_nd_layer(model
  EXCEPT record/ time/ USES lance_nd_model_record lance_nd_file PkgConfig::hwy ${UDUNITS_LIBRARY})
# Highway compiles this once for each instruction set.
set_source_files_properties(values/searches.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(lance_nd_model SYSTEM PRIVATE ${UDUNITS_INCLUDE_DIR})

# The database of units goes wherever the library does.
file(GLOB database ${UDUNITS_DATABASE_DIR}/udunits2*.xml)
file(COPY ${database} DESTINATION ${PROJECT_BINARY_DIR}/share/lance_nd)
