# The program's own timer, disk thread, HTTP server and HTTP client keep the libraries' from being
# linked. A "multiple definition" error means that the product has begun to use one that they lack.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(simulation ${sources})
target_link_libraries(simulation PRIVATE ferry_manager ferry_worker-agent test_support)
foreach(function
        getentropy metrics_clock # world/world.c
        event_base_loop event_base_got_break # world/launch.c
        clock_now clock_steady clock_monotonic clock_since_boot clock_system # world/clocks.c
        clock_boot_id clock_date_of clock_instant_of clock_date_before
        log_write # world/account.c
        sources_should_resume # deployment/manager_process.c
        serving_prepare serving_refresh # deployment/stand_ins.c
        timekeeper_start timekeeper_stop certificate_check_pair certificate_issue certificate_verify
        store_when_durable syncs_frames_on_disk lifecycle_step http_query # sabotage.c
        election_is_held recording_is_due)
  target_link_options(simulation PRIVATE "LINKER:--wrap=${function}")
endforeach()
add_test(NAME simulation COMMAND simulation)
# Recording where each block was allocated is costly, and a run by hand repeats
# a failure with all of that.
set_tests_properties(simulation PROPERTIES ENVIRONMENT ASAN_OPTIONS=malloc_context_size=3)
# It takes longest, so it starts first.
set_tests_properties(simulation PROPERTIES COST 1000)
