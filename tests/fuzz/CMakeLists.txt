# bin/fuzz_targets holds every target. It replays inputs, or with WARPIX_FUZZ it is libFuzzer.

option(WARPIX_FUZZ "Build the fuzz targets with libFuzzer; takes clang and WARPIX_SANITIZE" OFF)

add_executable(fuzz_targets
  chunks.c compare.c headers.c images.c jpeg_2000.c metadata.c overflow.c scan_script.c targets.c
  tiff_file.c writing.c)
set_target_properties(fuzz_targets PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_link_libraries(fuzz_targets PRIVATE warpix warpix_codecs m)

if(NOT WARPIX_FUZZ)
  target_sources(fuzz_targets PRIVATE replay.c)
  return()
endif()

target_sources(fuzz_targets PRIVATE libfuzzer.c)
# The stand-in driver needs the C++ part of the sanitizers, which clang links only into programs.
set_target_properties(fuzz_targets PROPERTIES LINKER_LANGUAGE CXX)
target_link_options(fuzz_targets PRIVATE -fsanitize=fuzzer)
target_compile_options(warpix PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
# Of the stand-in driver only the kernels are guides: its scheduler is random on purpose.
set_source_files_properties(../emu/kernels.cpp DIRECTORY "${PROJECT_SOURCE_DIR}" PROPERTIES
  COMPILE_OPTIONS "-O1;-fsanitize-coverage=inline-8bit-counters,pc-table")
set_source_files_properties(../emu/fibers.cpp DIRECTORY "${PROJECT_SOURCE_DIR}" PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=all)
# GCC's name for ASan, which older releases of clang lack.
target_compile_definitions(warpix PRIVATE __SANITIZE_ADDRESS__=1)
target_compile_definitions(warpix_emu PRIVATE __SANITIZE_ADDRESS__=1)
