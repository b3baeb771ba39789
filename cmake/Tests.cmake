# The stand-in driver, emu/libcuda.so.1, and a program for each tests/c/test_*.c.

enable_language(CXX)
enable_testing()

file(GLOB emu_sources CONFIGURE_DEPENDS tests/emu/*.c tests/emu/*.cpp)
add_library(warpix_emu SHARED ${emu_sources})
set_target_properties(warpix_emu PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY emu
  C_VISIBILITY_PRESET default CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON)
target_compile_definitions(warpix_emu PRIVATE WPX_EMULATED)
# Kernels read memory through pointers of several widths, and say "#pragma unroll".
target_compile_options(warpix_emu PRIVATE -O2 -fno-strict-aliasing -Wno-unknown-pragmas)
# Checking the scheduler of the kernels' threads would take as long as checking the kernels.
set_source_files_properties(tests/emu/fibers.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
target_include_directories(warpix_emu PRIVATE src include tests/emu)
target_link_libraries(warpix_emu PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB test_sources CONFIGURE_DEPENDS tests/c/test_*.c)
file(GLOB test_support_sources CONFIGURE_DEPENDS tests/c/*.c)
list(FILTER test_support_sources EXCLUDE REGEX "/(test_[^/]*|races.c)$")
foreach(source IN LISTS test_sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}" ${test_support_sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  target_link_libraries(${name} PRIVATE warpix_codecs Threads::Threads ${CMAKE_DL_LIBS} m)
  if(name STREQUAL test_faults)
    # It holds the library's own objects, so that only their allocations reach its wrappers.
    set(wrapped malloc calloc realloc strdup strndup posix_memalign pthread_create)
    list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
    target_link_options(${name} PRIVATE ${wrapped})
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:warpix>)
    target_include_directories(${name} PRIVATE include)
  else()
    target_link_libraries(${name} PRIVATE warpix)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "WARPIX_CUDA_DRIVER=${PROJECT_BINARY_DIR}/emu/libcuda.so.1" TIMEOUT 300)
endforeach()

# For `make test-threads`. The stand-in driver is not instrumented, as it switches stacks.
add_executable(races EXCLUDE_FROM_ALL
  tests/c/races.c ${library_sources} ${kernel_image_source})
set_target_properties(races PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(races PRIVATE src include)
target_compile_options(races PRIVATE -fsanitize=thread -O1)
target_link_libraries(races PRIVATE
  -fsanitize=thread warpix_codecs Threads::Threads ${CMAKE_DL_LIBS} m)

add_subdirectory(tests/fuzz)
