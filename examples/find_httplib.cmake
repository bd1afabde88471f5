# Defines httplib::httplib, if cpp-httplib is there. Debian describes it only to pkg-config.
find_package(httplib CONFIG QUIET)
find_package(PkgConfig QUIET)
if(NOT TARGET httplib::httplib AND PkgConfig_FOUND AND NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
  if(httplib_FOUND)
    add_library(httplib::httplib ALIAS PkgConfig::httplib)
  endif()
endif()
