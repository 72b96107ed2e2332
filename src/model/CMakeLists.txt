# The worker links only this part.
lance_nd_layer(model_time
  SOURCES time/calendar.cc time/date_text.cc time/ticks.cc time/time_units.cc
  USES lance_nd_base)

lance_nd_layer(model
  EXCEPT time/
  USES lance_nd_model_time lance_nd_file nlohmann_json::nlohmann_json ${UDUNITS_LIBRARY})
target_include_directories(lance_nd_model SYSTEM PRIVATE ${UDUNITS_INCLUDE_DIR})

# The database of units goes wherever the library does.
file(GLOB database ${UDUNITS_DATABASE_DIR}/udunits2*.xml)
file(COPY ${database} DESTINATION ${PROJECT_BINARY_DIR}/share/lance_nd)
