cmake_minimum_required(VERSION 3.16)
project(ferry VERSION 0.2.0 LANGUAGES C)

option(FERRY_TESTS "Build the unit tests (needs cmocka)" OFF)
option(FERRY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FERRY_FUZZ "Build the fuzz targets (needs clang); see tests/fuzz/run.sh" OFF)
option(FERRY_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE FERRY_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fstack-protector-strong)
if(FERRY_WERROR)
  add_compile_options(-Werror)
endif()
if(FERRY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(FERRY_FUZZ)
  add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(event REQUIRED IMPORTED_TARGET libevent libevent_openssl)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(bsd REQUIRED libbsd) # only its header of search trees, so nothing is linked
find_library(csv_library csv REQUIRED) # it has no file for pkg-config

# One library per folder, linking only what that folder may use. It takes in the subfolders, unless
# the folder is ".", whose subfolders are libraries of their own.
function(ferry_library name folder)
  if(folder STREQUAL ".")
    file(GLOB sources CONFIGURE_DEPENDS *.c *.h)
  else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.h)
  endif()
  add_library(ferry_${name} STATIC ${sources} ${PROJECT_SOURCE_DIR}/schema/files.h)
  set_target_properties(ferry_${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(ferry_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(ferry_${name} PUBLIC ${ARGN})
endfunction()

# The library of the folder `name`, which holds the files there that match the patterns.
function(ferry_embedded_library name)
  file(GLOB embedded CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  list(TRANSFORM embedded PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
  add_custom_command(
    OUTPUT files.c
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} "-DFILES=${embedded}"
            -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/files.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${embedded_paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)
  ferry_library(${name} .)
  target_sources(ferry_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/files.c)
endfunction()

ferry_library(common common PkgConfig::curl PkgConfig::event PkgConfig::jansson PkgConfig::openssl
              PkgConfig::yaml m)
ferry_library(adapters adapters ferry_common)
add_subdirectory(schema)
add_subdirectory(dashboard)
add_subdirectory(manager)
add_subdirectory(worker-agent)
add_subdirectory(cli)

if(FERRY_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/simulation)
  add_subdirectory(tests/bench)
endif()
if(FERRY_TESTS OR FERRY_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

include(cmake/package.cmake)
