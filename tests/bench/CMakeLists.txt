add_executable(bench_load load.c)
target_link_libraries(bench_load PRIVATE ferry_common)
add_executable(bench_balancer balancer.c)
target_link_libraries(bench_balancer PRIVATE ferry_common)
