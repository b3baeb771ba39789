# The wheel's layout: everything native lives inside the package, in bin/, include/ and lib/.

set_target_properties(warpix PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(warpix_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
set_target_properties(warpix_command PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

install(TARGETS warpix LIBRARY DESTINATION warpix/lib NAMELINK_SKIP)
install(TARGETS warpix_core LIBRARY DESTINATION warpix)
install(TARGETS warpix_command RUNTIME DESTINATION warpix/bin)
install(FILES include/warpix.h DESTINATION warpix/include)
install(PROGRAMS cli/launcher.py DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME warpix)
if(WARPIX_BUNDLE_LIBRARIES)
  install(FILES ${bundled_libraries} DESTINATION warpix/lib)
  install(DIRECTORY "${bundled_folder}/licenses/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses")
endif()
