# Finds tileblas through pkg-config.
#     cmake -B build && cmake --build build && build/gemm
cmake_minimum_required(VERSION 3.16)
project(tileblas_example C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(tileblas REQUIRED IMPORTED_TARGET tileblas)

add_executable(gemm ../gemm.c)
target_link_libraries(gemm PRIVATE PkgConfig::tileblas)
