# The program's own timer, disk thread, HTTP server and HTTP client keep the libraries' from being
# linked. A "multiple definition" error means that the product has begun to use one that they lack.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(simulation ${sources})
target_link_libraries(simulation PRIVATE ferry_manager ferry_worker-agent test_support)
foreach(function
        getentropy metrics_clock event_base_loop event_base_got_break # world/world.c
        clock_now clock_steady clock_monotonic # world/clocks.c
        clock_date_of clock_instant_of clock_date_before
        log_write # world/account.c
        serving_prepare serving_refresh # deployment/manager_process.c
        timekeeper_start timekeeper_stop
        store_when_durable syncs_frames_on_disk lifecycle_step http_query) # sabotage.c
  target_link_options(simulation PRIVATE "LINKER:--wrap=${function}")
endforeach()
add_test(NAME simulation COMMAND simulation)
# Recording where each block was allocated is costly, and a run by hand repeats
# a failure with all of that.
set_tests_properties(simulation PROPERTIES ENVIRONMENT ASAN_OPTIONS=malloc_context_size=3)
