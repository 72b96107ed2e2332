# `cmake --install`: the library, its headers and CMake package, the command and the worker.

include(CMakePackageConfigHelpers)

# Not lib64 or a multiarch folder: the library looks for the worker in ../bin.
set(package_folder lib/cmake/lance_nd)

set_target_properties(lance_nd lance-nd lance-nd-worker PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib;${LANCE_ND_PYARROW_DIR}"
  INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS lance_nd EXPORT lance_nd LIBRARY DESTINATION lib)
install(TARGETS lance-nd lance-nd-worker RUNTIME DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/lance_nd DESTINATION share)
install(DIRECTORY include/lance_nd DESTINATION include)
install(EXPORT lance_nd NAMESPACE lance_nd:: FILE lance_ndTargets.cmake
  DESTINATION ${package_folder})

configure_file(cmake/lance_ndConfig.cmake.in lance_ndConfig.cmake @ONLY)
write_basic_package_version_file(lance_ndConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(
  FILES
    ${PROJECT_BINARY_DIR}/lance_ndConfig.cmake
    ${PROJECT_BINARY_DIR}/lance_ndConfigVersion.cmake
    cmake/PyarrowTargets.cmake
  DESTINATION ${package_folder})
