add_executable(lance-nd
  arguments.cc commands.cc console.cc json.cc main.cc scan_output.cc units.cc)
target_link_libraries(lance-nd PRIVATE
  lance_nd lance_nd_settings CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot, and CLI11 and the JSON library are slow to optimise.
target_compile_options(lance-nd PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(arguments.cc PROPERTIES
  COMPILE_DEFINITIONS LANCE_ND_VERSION="${PROJECT_VERSION}")
