if(CMAKE_CROSSCOMPILING)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest REQUIRED)
endif()

add_custom_target(library_tests)

function(dripgate_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "ASIO" "" "LINK")
  add_executable(${name}_test ${test_UNPARSED_ARGUMENTS})
  if(test_ASIO) # whose templates take longer to optimise than the tests take to run
    target_compile_options(${name}_test PRIVATE $<$<CONFIG:Release>:-O0>)
    dripgate_precompile(${name}_test <gmock/gmock.h>)
  endif()
  target_include_directories(${name}_test PRIVATE .)
  target_link_libraries(${name}_test PRIVATE ${test_LINK} GTest::gmock GTest::gtest_main)
  add_dependencies(library_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

add_library(behaviours OBJECT support/behaviours.cpp support/brought_policies.cpp
            support/model.cpp support/properties.cpp support/verbs.cpp)
target_link_libraries(behaviours PUBLIC dripgate::core GTest::gmock
                      PRIVATE $<TARGET_NAME_IF_EXISTS:Boost::headers>)

dripgate_test(core core/clock_test.cpp core/full_table_test.cpp core/keyed_limiter_test.cpp
              core/limiter_test.cpp core/parse_policy_test.cpp core/wrong_use_test.cpp LINK behaviours)
target_compile_definitions(core_test PRIVATE $<$<BOOL:${DRIPGATE_PORTABLE}>:DRIPGATE_PORTABLE>)
dripgate_test(http http/http_test.cpp LINK dripgate::http)
if(TARGET dripgate::throttle)
  dripgate_test(throttle throttle/asio_test.cpp throttle/callers_test.cpp throttle/demand_test.cpp
                throttle/order_test.cpp throttle/paced_stream_test.cpp throttle/queue_test.cpp
                ASIO LINK dripgate::throttle)
endif()
include(../examples/find_httplib.cmake)
if(TARGET httplib::httplib AND Boost_FOUND)
  dripgate_test(httplib http/httplib_test.cpp LINK dripgate::http httplib::httplib Boost::headers)
endif()
if(TARGET dripgate::redis)
  dripgate_test(redis http/beast_test.cpp redis/asio_test.cpp redis/decisions_test.cpp
                redis/faults_test.cpp redis/fork_test.cpp redis/share_test.cpp
                redis/split_call_test.cpp redis/survey_test.cpp ASIO
                LINK behaviours dripgate::http dripgate::redis dripgate::throttle dripgate::hiredis)
  target_include_directories(redis_test PRIVATE ../src)

  # Never built here: it tells clang-tidy how the consumer project's sources compile.
  add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL
              consumer/use_core.cpp consumer/use_http.cpp consumer/use_redis.cpp
              consumer/use_throttle.cpp)
  target_link_libraries(consumer_sources PRIVATE dripgate::redis dripgate::throttle)
  set_target_properties(consumer_sources PROPERTIES UNITY_BUILD OFF)
endif()
if(TARGET dripgate_engine)
  add_library(virtual_link OBJECT simulation/virtual_link.cpp)
  target_include_directories(virtual_link PUBLIC . ../src)
  target_link_libraries(virtual_link PUBLIC dripgate_engine dripgate::hiredis)

  dripgate_test(engine engine/leases_test.cpp engine/rules_test.cpp engine/shared_places_test.cpp
                engine/shared_waits_test.cpp engine/waits_test.cpp ASIO LINK virtual_link)
  # It replaces operator new, which the sanitizers need for themselves.
  if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
    dripgate_test(out_of_memory engine/out_of_memory_test.cpp LINK virtual_link)
  endif()

  add_executable(simulation simulation/main.cpp simulation/plan.cpp simulation/play.cpp
                 simulation/promise.cpp)
  target_link_libraries(simulation PRIVATE virtual_link)
  add_dependencies(library_tests simulation)
  add_test(NAME simulation COMMAND simulation 1 12)
endif()
