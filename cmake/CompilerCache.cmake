# Compiles through ccache if there is one, such that all checkouts and wheel builds share results.

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# Links `folder` into the build tree as `name`, and returns the link. pip puts build requirements
# in a new place each time; with that place in the compiler's flags, the cache would never hit.
function(lance_nd_stable_path result name folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/deps)
  file(CREATE_LINK ${folder} ${PROJECT_BINARY_DIR}/deps/${name} SYMBOLIC)
  set(${result} ${PROJECT_BINARY_DIR}/deps/${name} PARENT_SCOPE)
endfunction()
