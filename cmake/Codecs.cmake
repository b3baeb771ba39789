# Defines warpix_codecs: the codec libraries and expat. They are the system's, or private copies
# (bundled_libraries) in bundled_folder.

add_library(warpix_codecs INTERFACE)

# Each entry: the library's name, a header of it, and Debian's package.
set(codec_libraries
    jpeg:jpeglib.h:libjpeg-dev
    deflate:libdeflate.h:libdeflate-dev
    z:zlib.h:zlib1g-dev
    zstd:zstd.h:libzstd-dev
    lzma:lzma.h:liblzma-dev
    openjp2:openjpeg.h:libopenjp2-7-dev
    png:png.h:libpng-dev
    webp:webp/decode.h:libwebp-dev
    Lerc:Lerc_c_api.h:liblerc-dev
    tiff:tiffio.h:libtiff-dev
    expat:expat.h:libexpat1-dev)

if(NOT WARPIX_BUNDLE_LIBRARIES)
  set(missing "")
  foreach(entry IN LISTS codec_libraries)
    string(REPLACE ":" ";" entry "${entry}")
    list(POP_FRONT entry name header package)
    find_library(WARPIX_${name}_LIBRARY ${name})
    find_path(WARPIX_${name}_INCLUDE ${header} PATH_SUFFIXES openjpeg-2.5 openjpeg-2.4)
    if(NOT WARPIX_${name}_LIBRARY OR NOT WARPIX_${name}_INCLUDE)
      string(APPEND missing " ${package}")
    endif()
    target_link_libraries(warpix_codecs INTERFACE "${WARPIX_${name}_LIBRARY}")
    target_include_directories(warpix_codecs SYSTEM INTERFACE "${WARPIX_${name}_INCLUDE}")
  endforeach()
  if(missing)
    message(FATAL_ERROR "Install these packages, or your system's equivalents:${missing}")
  endif()
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(bundle_script "${PROJECT_SOURCE_DIR}/scripts/bundle_libraries.py")
set(bundle_pins "${PROJECT_SOURCE_DIR}/scripts/requirements/bundled.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${bundle_script}" "${bundle_pins}")
# A change to either gets a fresh folder.
file(MD5 "${bundle_script}" script_hash)
file(MD5 "${bundle_pins}" pins_hash)
string(MD5 bundle_hash "${script_hash}${pins_hash}")
set(bundled_folder "${PROJECT_BINARY_DIR}/bundled-${bundle_hash}")
set(private_names "${bundled_folder}/include/private_names.h")

# The script writes this file last.
if(NOT EXISTS "${private_names}")
  execute_process(COMMAND "${Python_EXECUTABLE}" "${bundle_script}" "${bundled_folder}"
                          "${CMAKE_SYSTEM_PROCESSOR}"
                  RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not prepare the codec libraries; that takes a network, py-rattler "
                        "and patchelf. WARPIX_BUNDLE_LIBRARIES=OFF uses the system's instead.")
  endif()
endif()

file(GLOB bundled_libraries "${bundled_folder}/lib/*")
file(GLOB openjpeg_headers "${bundled_folder}/include/openjpeg-*")
target_link_libraries(warpix_codecs INTERFACE ${bundled_libraries})
target_include_directories(warpix_codecs SYSTEM INTERFACE "${bundled_folder}/include"
                           "${openjpeg_headers}")
target_compile_options(warpix_codecs INTERFACE "SHELL:-include '${private_names}'")
# The wheel's linker looks only in its sysroot, which lacks these and the libstdc++ that LERC needs.
add_link_options(LINKER:--allow-shlib-undefined)
