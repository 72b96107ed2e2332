# The worker links only this part.
lance_nd_layer(model_time
  SOURCES time/calendar.cc time/date_text.cc time/ticks.cc time/time_units.cc
  USES lance_nd_base)

lance_nd_layer(model
  SOURCES
    attribute_reader.cc attributes.cc dimensions.cc meaning.cc names.cc record.cc renames.cc rows.cc
    source.cc subject.cc types.cc units.cc values.cc variable_reader.cc
  USES lance_nd_model_time nlohmann_json::nlohmann_json ${UDUNITS_LIBRARY}
  TESTS meaning_test.cc time_test.cc units_test.cc)
target_include_directories(lance_nd_model SYSTEM PRIVATE ${UDUNITS_INCLUDE_DIR})

# The database of units goes wherever the library does.
file(GLOB database ${UDUNITS_DATABASE_DIR}/udunits2*.xml)
file(COPY ${database} DESTINATION ${PROJECT_BINARY_DIR}/share/lance_nd)
