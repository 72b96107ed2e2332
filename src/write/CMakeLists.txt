lance_nd_layer(write USES lance_nd_read lance_nd_task)
