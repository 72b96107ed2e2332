lance_nd_layer(store
  SOURCES
    checks.cc local_store.cc memory_store.cc open_store.cc percent_coding.cc permissions.cc
    remote.cc store.cc
  USES lance_nd_base ${CMAKE_DL_LIBS}
  TESTS contract_test.cc local_test.cc remote_test.cc)

add_subdirectory(cloud)

if(LANCE_ND_TESTS)
  add_executable(store_driver ${PROJECT_SOURCE_DIR}/tests/cpp/store/driver.cc)
  target_compile_options(store_driver PRIVATE -O1)
  target_link_libraries(store_driver PRIVATE lance_nd_store)
endif()
