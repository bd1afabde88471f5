# Sets `dripgate_available` to the library parts whose dependencies are present. The build and the
# installed package both use this, and set `dripgate_boost` to the versions that will do.
find_package(Threads REQUIRED)
set(dripgate_available core http)

find_package(Boost ${dripgate_boost} CONFIG QUIET OPTIONAL_COMPONENTS url)
if(Boost_FOUND)
  list(APPEND dripgate_available throttle)
endif()

find_package(OpenSSL QUIET)
find_library(DRIPGATE_HIREDIS_LIBRARY hiredis)
find_path(DRIPGATE_HIREDIS_INCLUDE_DIR hiredis/hiredis.h)
if(Boost_FOUND AND TARGET Boost::url AND OpenSSL_FOUND AND DRIPGATE_HIREDIS_LIBRARY)
  list(APPEND dripgate_available redis)
  if(NOT TARGET dripgate::hiredis)
    add_library(dripgate::hiredis UNKNOWN IMPORTED)
    set_target_properties(dripgate::hiredis PROPERTIES
                          IMPORTED_LOCATION "${DRIPGATE_HIREDIS_LIBRARY}"
                          INTERFACE_INCLUDE_DIRECTORIES "${DRIPGATE_HIREDIS_INCLUDE_DIR}")
  endif()
endif()
