# The program's own timer, HTTP server and client functions keep the libraries' from being linked.
# A "multiple definition" error means that the product has begun to use one that they lack.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(simulation ${sources})
target_link_libraries(simulation PRIVATE ferry_dispatch ferry_worker-agent test_support)
foreach(function clock_now clock_steady clock_date_of clock_instant_of clock_monotonic # world.c
                 getentropy log_write # world.c
                 fleet_send store_when_durable lifecycle_step) # sabotage.c
  target_link_options(simulation PRIVATE "LINKER:--wrap=${function}")
endforeach()
add_test(NAME simulation COMMAND simulation)
