ferry_library(cli . ferry_manager ferry_worker-agent)
get_target_property(sources ferry_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
set_target_properties(ferry_cli PROPERTIES SOURCES "${sources}")

add_executable(ferry main.c)
target_link_libraries(ferry PRIVATE ferry_cli)
set_target_properties(ferry PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS ferry)
