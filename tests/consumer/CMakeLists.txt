# A user's project: it finds an installed dripgate, or fetches it from FROM_GIT.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(dripgate GIT_REPOSITORY "${FROM_GIT}" GIT_TAG main)
  FetchContent_MakeAvailable(dripgate)
else()
  find_package(dripgate 0.1 REQUIRED)
endif()

foreach(part core http throttle redis)
  if(TARGET dripgate::${part})
    add_executable(use_${part} use_${part}.cpp)
    target_link_libraries(use_${part} PRIVATE dripgate::${part})
  endif()
endforeach()
