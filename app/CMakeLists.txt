find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_package(OpenSSL REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_path(DRIPGATE_PROMETHEUS_INCLUDE_DIR prometheus/text_serializer.h REQUIRED)
find_library(DRIPGATE_PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
find_path(DRIPGATE_RDKAFKA_INCLUDE_DIR librdkafka/rdkafka.h REQUIRED)
find_library(DRIPGATE_RDKAFKA_LIBRARY rdkafka REQUIRED)
if(NOT TARGET dripgate::redis)
  message(FATAL_ERROR "The program needs hiredis. For the library alone, set "
                      "DRIPGATE_BUILD_PROGRAM and DRIPGATE_BUILD_TESTS to OFF.")
endif()

# The engine stands alone, so that its tests and the simulation link no socket.
add_library(dripgate_engine STATIC
  engine/admission.cpp engine/desk.cpp engine/engine.cpp engine/matcher.cpp engine/rule.cpp
  engine/rule_set.cpp engine/selection.cpp)
target_include_directories(dripgate_engine PUBLIC .)
target_link_libraries(dripgate_engine PUBLIC dripgate::http dripgate::redis dripgate::throttle
                      PRIVATE Boost::url)
dripgate_precompile(dripgate_engine)

# Everything else but main, so that the fuzzers can link it too.
add_library(dripgate_app STATIC
  help.cpp
  cli/hints.cpp cli/page.cpp cli/parse.cpp
  config/config_file.cpp config/endpoint.cpp config/flags.cpp config/in_words.cpp config/keys.cpp
  config/values.cpp
  net/channel.cpp net/listener.cpp net/message_reader.cpp net/page_server.cpp net/response.cpp
  pipe/monitor.cpp pipe/pipe.cpp pipe/verb.cpp
  runtime/metrics.cpp runtime/open_store.cpp runtime/runtime.cpp
  serve/check.cpp serve/checkpoint.cpp serve/connection.cpp serve/forwarded_head.cpp
  serve/proxy.cpp serve/request.cpp serve/serve.cpp serve/upstream_pool.cpp serve/verbs.cpp
  watch/access.cpp watch/catalog.cpp watch/command.cpp watch/demo.cpp watch/frames.cpp
  watch/kafka.cpp watch/topic_reader.cpp watch/verb.cpp watch/viewer.cpp watch/viewer_socket.cpp
  watch/watch.cpp)
dripgate_embed(dripgate_app watch/page/index.html watch/page/page.css watch/page/chart.js
               watch/page/page.js watch/page/record.js watch/page/stream.js)
target_include_directories(dripgate_app SYSTEM PRIVATE ${DRIPGATE_PROMETHEUS_INCLUDE_DIR}
                           PUBLIC ${DRIPGATE_RDKAFKA_INCLUDE_DIR})
target_link_libraries(dripgate_app PUBLIC
  dripgate_engine Boost::json Boost::url OpenSSL::SSL fmt::fmt
  spdlog::spdlog tomlplusplus::tomlplusplus ${DRIPGATE_PROMETHEUS_LIBRARY}
  ${DRIPGATE_RDKAFKA_LIBRARY} PRIVATE CLI11::CLI11)
dripgate_precompile(dripgate_app <boost/asio/ip/tcp.hpp> <boost/asio/steady_timer.hpp>
                    <boost/beast/http/basic_parser.hpp> <spdlog/spdlog.h>)

add_executable(dripgate main.cpp)
target_compile_definitions(dripgate PRIVATE DRIPGATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(dripgate PRIVATE dripgate_app)
set_target_properties(dripgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(write_manual write_manual.cpp)
target_link_libraries(write_manual PRIVATE dripgate_app)
