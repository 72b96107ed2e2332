lance_nd_layer(base
  SOURCES
    bytes.cc errors.cc exclusive_rename.cc memory.cc own_location.cc quantities.cc random.cc
    range.cc tasks.cc text.cc time_point.cc user_text.cc wording.cc
  USES PkgConfig::xxhash ${CMAKE_DL_LIBS})
# The simulation links seeded numbers in place of this file.
set_source_files_properties(random.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
