lance_nd_layer(maintenance USES lance_nd_write nlohmann_json::nlohmann_json)
