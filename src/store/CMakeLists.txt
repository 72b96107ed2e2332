lance_nd_layer(store EXCEPT cloud/ USES lance_nd_base ${CMAKE_DL_LIBS})

add_subdirectory(cloud)

if(LANCE_ND_TESTS)
  add_executable(store_driver ${PROJECT_SOURCE_DIR}/tests/cpp/store/driver.cc)
  target_compile_options(store_driver PRIVATE -O1)
  target_link_libraries(store_driver PRIVATE lance_nd_store)
endif()
