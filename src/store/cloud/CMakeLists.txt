# A module that is loaded when the first bucket is opened. libcurl brings thirty libraries with it,
# which would slow down the start of every command.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(lance_nd_cloud MODULE ${sources} ../percent_coding.cc ../remote.cc ../store.cc)
target_link_libraries(lance_nd_cloud PRIVATE
  lance_nd_base CURL::libcurl EXPAT::EXPAT OpenSSL::Crypto nlohmann_json::nlohmann_json)
target_link_options(lance_nd_cloud PRIVATE LINKER:-Bsymbolic-functions ${lance_nd_no_undefined})
# The network sets the pace here, so a quick build counts for more than fast code.
target_compile_options(lance_nd_cloud PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(lance_nd_cloud PROPERTIES UNITY_BUILD_BATCH_SIZE 9)
add_dependencies(lance_nd_store lance_nd_cloud)

# Beside liblance_nd.so, which has loaded Arrow by then.
if(SKBUILD)
  set_target_properties(lance_nd_cloud PROPERTIES INSTALL_RPATH "$ORIGIN/../../pyarrow")
  install(TARGETS lance_nd_cloud LIBRARY DESTINATION lance_nd/lib)
else()
  install(TARGETS lance_nd_cloud LIBRARY DESTINATION lib)
endif()
if(NOT SKBUILD OR NOT LANCE_ND_PYARROW_DIR)
  set_target_properties(lance_nd_cloud PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
