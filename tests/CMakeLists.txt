find_package(GTest REQUIRED)

function(dripgate_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "LINK")
  add_executable(${name}_test ${test_UNPARSED_ARGUMENTS})
  target_include_directories(${name}_test PRIVATE .)
  target_link_libraries(${name}_test PRIVATE ${test_LINK} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

add_library(behaviours OBJECT support/behaviours.cpp support/model.cpp support/properties.cpp)
target_link_libraries(behaviours PUBLIC dripgate::core GTest::gtest Boost::headers)

dripgate_test(core core/clock_test.cpp core/keyed_limiter_test.cpp core/limiter_test.cpp
              core/parse_policy_test.cpp LINK behaviours)
dripgate_test(http http/http_test.cpp LINK dripgate::http)
dripgate_test(throttle throttle/callers_test.cpp throttle/queue_test.cpp LINK dripgate::throttle)
dripgate_test(redis redis/decisions_test.cpp redis/faults_test.cpp
              LINK behaviours dripgate::redis dripgate::hiredis)
