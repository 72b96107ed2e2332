lance_nd_layer(store
  SOURCES checks.cc local_store.cc memory_store.cc open_store.cc percent_coding.cc remote.cc store.cc
  USES lance_nd_base
  TESTS contract_test.cc local_test.cc remote_test.cc)
