# Defines warpix_codecs: the system's libraries for XML and for TIFF's compressions.

add_library(warpix_codecs INTERFACE)
foreach(entry expat:expat.h deflate:libdeflate.h zstd:zstd.h openjp2:openjpeg.h tiff:tiffio.h)
  string(REPLACE ":" ";" entry "${entry}")
  list(GET entry 0 name)
  list(GET entry 1 header)
  find_library(WARPIX_${name}_LIBRARY ${name} REQUIRED)
  find_path(WARPIX_${name}_INCLUDE ${header} PATH_SUFFIXES openjpeg-2.5 openjpeg-2.4 REQUIRED)
  target_link_libraries(warpix_codecs INTERFACE "${WARPIX_${name}_LIBRARY}")
  target_include_directories(warpix_codecs SYSTEM INTERFACE "${WARPIX_${name}_INCLUDE}")
endforeach()
