lance_nd_layer(base
  SOURCES errors.cc)
