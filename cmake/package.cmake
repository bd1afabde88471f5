# The two Debian packages, for `./dev package`.

# These belong to the system, so only a package installs them.
install(FILES examples/dripgate.toml DESTINATION /etc/dripgate COMPONENT system EXCLUDE_FROM_ALL)
install(FILES packaging/dripgate.service DESTINATION /lib/systemd/system
        COMPONENT system EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The dripgate project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program system library)
set(CPACK_COMPONENT_PROGRAM_GROUP service)
set(CPACK_COMPONENT_SYSTEM_GROUP service)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_SERVICE_PACKAGE_NAME dripgate)
set(CPACK_DEBIAN_SERVICE_PACKAGE_SECTION net)
set(CPACK_DEBIAN_SERVICE_DESCRIPTION "A gateway, a pipe and a Kafka viewer that keep to a rate.")
set(CPACK_DEBIAN_SERVICE_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SERVICE_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_SERVICE_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/packaging/conffiles")

set(boost "${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libdripgate-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
string(CONCAT CPACK_DEBIAN_LIBRARY_DESCRIPTION "Headers, libraries, CMake and pkg-config files. Only "
       "dripgate::throttle and dripgate::redis need the recommended packages.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_RECOMMENDS
    "libboost${boost}-dev, libboost-url${boost}-dev, libhiredis-dev, libssl-dev")

include(CPack)
