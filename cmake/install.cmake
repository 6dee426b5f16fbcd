include(CMakePackageConfigHelpers)

if(SKBUILD)
  # The prefix is the Python package, which already contains the model. A wheel cannot contain
  # symbolic links, so the library's file name has no version.
  set(CMAKE_INSTALL_LIBDIR lib)
  set(CMAKE_INSTALL_BINDIR lib)
  set(CMAKE_INSTALL_INCLUDEDIR include)
  set(INSTALLED_MODEL bundled.yeanay)
else()
  include(GNUInstallDirs)
  set_target_properties(yeanay PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set(INSTALLED_MODEL ${CMAKE_INSTALL_DATADIR}/yeanay/bundled.yeanay)
  install(FILES ${yeanay_MODEL} DESTINATION ${CMAKE_INSTALL_DATADIR}/yeanay)
endif()

install(TARGETS yeanay EXPORT yeanayTargets
        ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
        RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/yeanay DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(config_directory ${CMAKE_INSTALL_LIBDIR}/cmake/yeanay)
install(EXPORT yeanayTargets NAMESPACE yeanay:: DESTINATION ${config_directory})
configure_package_config_file(cmake/yeanayConfig.cmake.in yeanayConfig.cmake
                              INSTALL_DESTINATION ${config_directory} PATH_VARS INSTALLED_MODEL)
write_basic_package_version_file(yeanayConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/yeanayConfig.cmake ${PROJECT_BINARY_DIR}/yeanayConfigVersion.cmake
        DESTINATION ${config_directory})
