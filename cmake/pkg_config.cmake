# Installs dripgate-PART.pc for each part, and dripgate.pc for all of them. Their paths are
# relative to the files themselves, so they hold under any prefix.
set(pc_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH to_headers "${pc_dir}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")

function(dripgate_pkg_config name)
  cmake_parse_arguments(PARSE_ARGV 1 pc "" "ABOUT;REQUIRES;CFLAGS;LIBS" "")
  configure_file(cmake/dripgate.pc.in "pkgconfig/${name}.pc" @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc"
          DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT library)
endfunction()

set(core "dripgate-core = ${PROJECT_VERSION}")
dripgate_pkg_config(dripgate-core ABOUT "policies and limiters"
  CFLAGS "-I\${includedir} -pthread" LIBS "-L\${libdir} -ldripgate_core -pthread")
dripgate_pkg_config(dripgate-http ABOUT "HTTP middleware"
  REQUIRES "${core}" LIBS "-L\${libdir} -ldripgate_http")

# Boost has no such files of its own.
if(throttle IN_LIST dripgate_available)
  get_target_property(boost_headers Boost::headers INTERFACE_INCLUDE_DIRECTORIES)
  dripgate_pkg_config(dripgate-throttle ABOUT "waiting for a turn"
    REQUIRES "${core}" CFLAGS "-I${boost_headers}" LIBS "-L\${libdir} -ldripgate_throttle")
endif()

if(redis IN_LIST dripgate_available)
  set(requires "${core}")
  set(libs "-L\${libdir} -ldripgate_redis")
  # Named openly, since a static library is seldom linked with --static.
  if(NOT BUILD_SHARED_LIBS)
    get_target_property(boost_url Boost::url LOCATION)
    cmake_path(GET boost_url PARENT_PATH boost_libraries)
    string(APPEND requires ", hiredis, openssl")
    string(APPEND libs " -L${boost_libraries} -lboost_url")
  endif()
  dripgate_pkg_config(dripgate-redis ABOUT "limits shared through Redis"
    REQUIRES "${requires}" CFLAGS "-I${boost_headers}" LIBS "${libs}")
endif()

list(TRANSFORM dripgate_available PREPEND dripgate- OUTPUT_VARIABLE parts)
list(JOIN parts ", " parts)
dripgate_pkg_config(dripgate ABOUT "every part" REQUIRES "${parts}")
