lance_nd_layer(store
  SOURCES local_store.cc store.cc
  USES lance_nd_base)
