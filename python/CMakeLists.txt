find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS
  native/calls.cc native/cube.cc native/describe.cc native/edit.cc native/maintenance.cc
  native/meaning.cc native/module.cc native/query.cc native/record.cc native/rows.cc
  native/subsets.cc native/table.cc native/tasks.cc native/writer.cc)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_link_libraries(_native PRIVATE lance_nd_report lance_nd_model)
target_compile_options(_native PRIVATE -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers)
target_compile_definitions(_native PRIVATE LANCE_ND_VERSION="${PROJECT_VERSION}")

# With these links, <build>/python on sys.path gives the package, and an edit needs no rebuild.
set(package ${PROJECT_BINARY_DIR}/python/lance_nd)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/lance_nd CONFIGURE_DEPENDS
  lance_nd/*.py lance_nd/*.pyi lance_nd/py.typed)
foreach(name ${sources})
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/lance_nd/${name} ${package}/${name} SYMBOLIC)
endforeach()
