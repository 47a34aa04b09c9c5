add_executable(bench_load load.c)
target_link_libraries(bench_load PRIVATE ferry_common)
