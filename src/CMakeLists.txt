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
  all_or_nothing.cpp arguments.cpp decision.cpp default_clock.cpp error.cpp gate.cpp
  limiter_set.cpp manual_clock.cpp mixed_sets.cpp receipt.cpp spelling.cpp time_words.cpp
  detail/call_log.cpp detail/cpu.cpp detail/process_mark.cpp detail/spin_lock.cpp
  detail/watchers.cpp
  keys/carried_use.cpp keys/key_hasher.cpp keys/key_table.cpp keys/policy_registry.cpp
  keys/shard_calls.cpp keys/shard_room.cpp keys/table_layout.cpp
  policy/any_policy.cpp policy/parse_policy.cpp policy/policy.cpp policy/scanner.cpp
  policy/sliding_log.cpp policy/token_bucket.cpp)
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
    throttle/demand.cpp throttle/fair_turns.cpp throttle/forecast.cpp throttle/job_pool.cpp
    throttle/releaser.cpp
    throttle/scheduler.cpp throttle/sighting.cpp throttle/store_turns.cpp throttle/store_view.cpp
    throttle/throttle.cpp throttle/wait_queue.cpp throttle/waiter.cpp throttle/wakeup.cpp)
  target_link_libraries(dripgate_throttle PUBLIC dripgate::core Boost::headers)
  dripgate_precompile(dripgate_throttle)
endif()

if(redis IN_LIST dripgate_available)
  dripgate_library(redis
    redis/limiter.cpp redis/sha256.cpp redis/store.cpp
    redis/limits/call.cpp redis/limits/clash_watch.cpp redis/limits/client.cpp
    redis/limits/digest.cpp redis/limits/dispatcher.cpp redis/limits/fallback.cpp
    redis/limits/leased_key.cpp redis/limits/leasing.cpp redis/limits/place_book.cpp
    redis/limits/replay.cpp redis/limits/roll_call.cpp
    redis/limits/script.cpp redis/limits/share.cpp redis/limits/shared_limit.cpp
    redis/limits/split_call.cpp
    redis/transport/connection.cpp redis/transport/layout.cpp redis/transport/location.cpp
    redis/transport/network.cpp redis/transport/node.cpp redis/transport/router.cpp
    redis/transport/store_thread.cpp redis/transport/survey.cpp)
  dripgate_embed(dripgate_redis redis/limits/clash_watch.lua redis/limits/roll_call.lua)
  set(parts prelude wide token_bucket windows sliding_log calendar in_flight notes batch)
  list(TRANSFORM parts REPLACE ".+" "redis/limits/script/\\0.lua")
  dripgate_embed_script(dripgate_redis redis/limits/script.lua
                        CONSTANTS redis/limits/script/constants.lua PARTS ${parts})
  target_include_directories(dripgate_redis PRIVATE .)
  target_link_libraries(dripgate_redis PUBLIC dripgate::core Boost::headers
                        PRIVATE dripgate::hiredis Boost::url OpenSSL::SSL)
  dripgate_precompile(dripgate_redis)
endif()
