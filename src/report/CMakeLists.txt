# The JSON that the command line prints and Python returns, so that both have the same keys.
add_library(lance_nd_report STATIC
  description.cc edits.cc json.cc results.cc page/charts.cc page/land.cc page/page.cc)
target_link_libraries(lance_nd_report PUBLIC lance_nd lance_nd_base nlohmann_json::nlohmann_json)
# Nothing here is hot, and the JSON library is slow to optimise.
target_compile_options(lance_nd_report PRIVATE $<$<CONFIG:Release>:-O1>)
