add_custom_target(fuzzers)

foreach(name address path policy rules stored_state viewer)
  add_executable(fuzz_${name} ${name}.cpp)
  target_include_directories(fuzz_${name} PRIVATE ../tests ../src)
  target_link_libraries(fuzz_${name} PRIVATE dripgate_app dripgate::hiredis)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
