lance_nd_layer(base USES PkgConfig::xxhash ${CMAKE_DL_LIBS})
# The simulation links seeded numbers in place of this file.
set_source_files_properties(random.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
