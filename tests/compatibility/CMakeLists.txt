# The C++ program of each release, which sees the public headers alone.
file(GLOB programs CONFIGURE_DEPENDS */program.cc)
foreach(program ${programs})
  cmake_path(GET program PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  add_executable(program_of_${release} ${program})
  target_link_libraries(program_of_${release} PRIVATE lance_nd::lance_nd)
  target_compile_options(program_of_${release} PRIVATE -O0)  # Optimising only slows the build.
  add_dependencies(program_of_${release} lance-nd-worker)
  add_test(NAME program_of_${release} COMMAND program_of_${release})
endforeach()
