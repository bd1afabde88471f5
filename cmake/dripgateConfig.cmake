# Defines dripgate::core, ::http, ::throttle and ::redis, each if its dependencies are present.
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")
foreach(dripgate_part IN LISTS dripgate_available)
  include("${CMAKE_CURRENT_LIST_DIR}/dripgate-${dripgate_part}.cmake" OPTIONAL)
endforeach()

foreach(dripgate_part IN LISTS dripgate_FIND_COMPONENTS)
  if(TARGET dripgate::${dripgate_part})
    set(dripgate_${dripgate_part}_FOUND TRUE)
  elseif(dripgate_FIND_REQUIRED_${dripgate_part})
    set(dripgate_FOUND FALSE)
    string(CONCAT dripgate_NOT_FOUND_MESSAGE
           "dripgate::${dripgate_part} is not available. throttle needs Boost 1.81 or later; "
           "redis also needs Boost.URL, OpenSSL and hiredis.")
  endif()
endforeach()
