# Defines JPEG::JPEG: the system's libjpeg-turbo, or a private copy in bundled_jpeg_folder.

if(NOT WARPIX_BUNDLE_JPEG)
  find_package(JPEG REQUIRED)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(bundle_script "${PROJECT_SOURCE_DIR}/scripts/bundle_jpeg.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${bundle_script}")
# The script pins the version, so a changed script gets a fresh folder.
file(MD5 "${bundle_script}" script_hash)
set(bundled_jpeg_folder "${PROJECT_BINARY_DIR}/libjpeg-turbo-${script_hash}")
set(bundled_jpeg_library "${bundled_jpeg_folder}/lib/libjpeg-warpix.so.8")

if(NOT EXISTS "${bundled_jpeg_library}")
  execute_process(COMMAND "${Python_EXECUTABLE}" "${bundle_script}" "${bundled_jpeg_folder}"
                  RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not prepare libjpeg-turbo 3; that takes a network, py-rattler and "
                        "patchelf. WARPIX_BUNDLE_JPEG=OFF uses the system's library instead.")
  endif()
endif()

add_library(JPEG::JPEG SHARED IMPORTED)
set_target_properties(JPEG::JPEG PROPERTIES
  IMPORTED_LOCATION "${bundled_jpeg_library}"
  IMPORTED_SONAME libjpeg-warpix.so.8
  INTERFACE_INCLUDE_DIRECTORIES "${bundled_jpeg_folder}/include")
