# The native files of the wheel. They use the Arrow of the pyarrow that is installed beside them.

set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/../pyarrow")
set_target_properties(lance_nd lance-nd lance-nd-worker PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../../pyarrow")

if(NOT LANCE_ND_PYARROW_DIR)
  # Arrow and the other libraries are those of a conda environment.
  set_target_properties(_native lance_nd lance-nd lance-nd-worker PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION lance_nd)
install(TARGETS _native LIBRARY DESTINATION lance_nd)
install(TARGETS lance_nd lance-nd lance-nd-worker
  LIBRARY DESTINATION lance_nd/lib
  RUNTIME DESTINATION lance_nd/bin)
