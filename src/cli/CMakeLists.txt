add_executable(lance-nd
  arguments.cc change_commands.cc commands.cc console.cc history_commands.cc info_command.cc lists.cc
  main.cc read_commands.cc scan_output.cc scheduler.cc signals.cc write_commands.cc)
target_link_libraries(lance-nd PRIVATE lance_nd_report CLI11::CLI11)
# Nothing here is hot, and CLI11 and the JSON library are slow to optimise.
target_compile_options(lance-nd PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(arguments.cc PROPERTIES
  COMPILE_DEFINITIONS LANCE_ND_VERSION="${PROJECT_VERSION}")
