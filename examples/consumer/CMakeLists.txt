cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(lance_nd 0.1 REQUIRED)

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE lance_nd::lance_nd)
