include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/dripgate")

# One export for each part, so that a consumer loads only those that it can link.
foreach(part IN LISTS dripgate_available)
  install(TARGETS dripgate_${part} EXPORT dripgate-${part} COMPONENT library)
  install(EXPORT dripgate-${part} NAMESPACE dripgate:: DESTINATION "${package_dir}"
          COMPONENT library)
endforeach()
install(DIRECTORY include/dripgate TYPE INCLUDE COMPONENT library)

write_basic_package_version_file(dripgateConfigVersion.cmake COMPATIBILITY SameMinorVersion)
if(Boost_FOUND)
  set(exact_boost "${Boost_VERSION} EXACT")
endif()
configure_file(cmake/dripgateConfig.cmake.in dripgateConfig.cmake @ONLY)
install(FILES cmake/dependencies.cmake "${PROJECT_BINARY_DIR}/dripgateConfig.cmake"
              "${PROJECT_BINARY_DIR}/dripgateConfigVersion.cmake"
        DESTINATION "${package_dir}" COMPONENT library)
include(cmake/pkg_config.cmake)

if(DRIPGATE_BUILD_PROGRAM)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH to_libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
    set_property(TARGET dripgate APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_libraries}")
  endif()
  install(TARGETS dripgate COMPONENT program)
  install(FILES packaging/dripgate.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1" COMPONENT program)
  install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT program)
  install(DIRECTORY docs examples TYPE DOC COMPONENT program PATTERN "*.py" EXCLUDE)
  include(cmake/package.cmake)
endif()
