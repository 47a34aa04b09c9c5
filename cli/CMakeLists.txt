ferry_library(cli . ferry_manager ferry_move ferry_what_if ferry_worker-agent ferry_dashboard)
file(GLOB commands CONFIGURE_DEPENDS commands/*.c commands/*.h)
list(FILTER commands EXCLUDE REGEX "/main\\.c$")
target_sources(ferry_cli PRIVATE ${commands})

add_executable(ferry commands/main.c)
target_link_libraries(ferry PRIVATE ferry_cli)
set_target_properties(ferry PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS ferry)

# The binary writes its own man page and completion scripts, so they cannot differ from its commands.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    TARGET ferry POST_BUILD
    COMMAND ferry manual > ferry.1
    COMMAND ferry completion bash > ferry.bash
    COMMAND ferry completion zsh > _ferry
    COMMAND ferry completion fish > ferry.fish
    BYPRODUCTS ferry.1 ferry.bash _ferry ferry.fish
    VERBATIM)
  set(made ${CMAKE_CURRENT_BINARY_DIR})
  install(FILES ${made}/ferry.1 DESTINATION share/man/man1)
  install(FILES ${made}/ferry.bash DESTINATION share/bash-completion/completions RENAME ferry)
  # Debian's zsh reads the first under /usr/local, and the second under /usr.
  install(FILES ${made}/_ferry DESTINATION share/zsh/site-functions)
  install(FILES ${made}/_ferry DESTINATION share/zsh/vendor-completions)
  install(FILES ${made}/ferry.fish DESTINATION share/fish/vendor_completions.d)
endif()

# Most of the manager's work is on trees of small blocks, which jemalloc serves faster and keeps
# closer together. A sanitizer brings its own allocator.
if(NOT FERRY_SANITIZE)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(ferry PRIVATE PkgConfig::jemalloc)
endif()
