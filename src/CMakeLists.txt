function(dripgate_library part)
  add_library(dripgate_${part} ${ARGN})
  add_library(dripgate::${part} ALIAS dripgate_${part})
  # Before 1.0, any minor version may change the binary interface.
  set_target_properties(dripgate_${part} PROPERTIES
    EXPORT_NAME ${part} POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    # The headers declare the interface, whatever a project that embeds this one hides by default.
    CXX_VISIBILITY_PRESET default)
  set_property(TARGET dripgate_${part} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  # A project that embeds this one compiles only the parts that it links.
  if(NOT DRIPGATE_INSTALL)
    set_target_properties(dripgate_${part} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

find_path(DRIPGATE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

dripgate_library(core
  all_or_nothing.cpp arguments.cpp decision.cpp default_clock.cpp error.cpp manual_clock.cpp
  receipt.cpp spelling.cpp time_words.cpp
  detail/call_log.cpp detail/cpu.cpp detail/key_hasher.cpp detail/process_mark.cpp
  detail/spin_lock.cpp detail/table_layout.cpp
  policy/any_policy.cpp policy/parse_policy.cpp policy/policy.cpp policy/scanner.cpp
  policy/token_bucket.cpp)
target_compile_features(dripgate_core PUBLIC cxx_std_20)
target_include_directories(dripgate_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(dripgate_core PRIVATE .)
target_include_directories(dripgate_core SYSTEM PRIVATE ${DRIPGATE_XXHASH_INCLUDE_DIR})
target_link_libraries(dripgate_core PUBLIC Threads::Threads)
if(DRIPGATE_PORTABLE)
  target_compile_definitions(dripgate_core PRIVATE DRIPGATE_PORTABLE)
endif()

dripgate_library(http
  http/address.cpp http/charges.cpp http/keys.cpp http/limited_handler.cpp http/verdict.cpp)
target_link_libraries(dripgate_http PUBLIC dripgate::core)

if(throttle IN_LIST dripgate_available)
  dripgate_library(throttle
    throttle/demand.cpp throttle/job_pool.cpp throttle/scheduler.cpp throttle/throttle.cpp
    throttle/wait_queue.cpp throttle/wakeup.cpp)
  target_link_libraries(dripgate_throttle PUBLIC dripgate::core Boost::headers)
endif()

if(redis IN_LIST dripgate_available)
  dripgate_library(redis
    redis/client.cpp redis/connection.cpp redis/dispatcher.cpp redis/health.cpp redis/limiter.cpp
    redis/location.cpp redis/node.cpp redis/router.cpp redis/script.cpp redis/sha256.cpp
    redis/shared_limit.cpp)
  dripgate_embed(dripgate_redis redis/roll_call.lua
    redis/script/batch.lua redis/script/prelude.lua redis/script/sliding_log.lua
    redis/script/token_bucket.lua redis/script/windows.lua redis/script/wide.lua)
  target_link_libraries(dripgate_redis PUBLIC dripgate::core Boost::headers
                        PRIVATE dripgate::hiredis Boost::url OpenSSL::SSL)
endif()
