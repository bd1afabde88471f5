cmake_minimum_required(VERSION 3.25)
project(dripgate VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "An exact, fast rate limiter"
)

option(DRIPGATE_BUILD_PROGRAM "Build the dripgate program and the examples" ${PROJECT_IS_TOP_LEVEL})
option(DRIPGATE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(DRIPGATE_BUILD_BENCH "Build the benchmarks" OFF)
option(DRIPGATE_BUILD_FUZZERS "Build the libFuzzer targets (clang only)" OFF)
option(DRIPGATE_PORTABLE "Use neither the CPU's counter nor a 128-bit compare-and-swap" OFF)
option(DRIPGATE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers
                      -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
endif()

include(cmake/embed.cmake)
include(cmake/dependencies.cmake)
add_subdirectory(src)

if(DRIPGATE_BUILD_PROGRAM)
  add_subdirectory(app)
  add_subdirectory(examples)
endif()
if(DRIPGATE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(DRIPGATE_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(DRIPGATE_INSTALL)
  include(cmake/install.cmake)
endif()
