add_custom_target(benchmarks)

function(benchmark name)
  add_executable(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE ${ARGN})
  add_dependencies(benchmarks bench_${name})
endfunction()

benchmark(calls dripgate::http)
benchmark(core dripgate::core)
benchmark(keyed dripgate::core)
benchmark(redis dripgate::redis dripgate::throttle dripgate::hiredis)
benchmark(waiting dripgate::throttle)
benchmark(websocket Boost::headers Threads::Threads)
