file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(lance-nd ${sources})
target_link_libraries(lance-nd PRIVATE lance_nd_report CLI11::CLI11)
target_compile_definitions(lance-nd PRIVATE LANCE_ND_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and CLI11 and the JSON library are slow to optimise, even once.
target_compile_options(lance-nd PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(lance-nd PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
