# `cmake --install`: the library, its header, the command, and the CMake and pkg-config packages.
# All of them find each other by relative paths, so the prefix can be moved.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(warpix_command PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS warpix_command)
install(TARGETS warpix EXPORT warpix)
install(FILES include/warpix.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(WARPIX_BUNDLE_LIBRARIES)
  set_target_properties(warpix PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(FILES ${bundled_libraries} TYPE LIB)
  install(DIRECTORY "${bundled_folder}/licenses/" DESTINATION "${CMAKE_INSTALL_DOCDIR}")
endif()

set(cmake_package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/warpix")
install(EXPORT warpix NAMESPACE warpix:: FILE warpixConfig.cmake
        DESTINATION "${cmake_package_folder}")
write_basic_package_version_file(warpixConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/warpixConfigVersion.cmake"
        DESTINATION "${cmake_package_folder}")

file(RELATIVE_PATH pkgconfig_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/warpix.pc.in warpix.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/warpix.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
