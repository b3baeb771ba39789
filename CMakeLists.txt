cmake_minimum_required(VERSION 3.22...4.1)

file(STRINGS include/warpix.h version_line REGEX "define WPX_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(warpix VERSION ${version} LANGUAGES C
        DESCRIPTION "Images from files or memory straight into GPU arrays")

set(WARPIX_CUDA_ARCHITECTURES all CACHE STRING
    "GPUs to compile the kernels for: all, or a list such as 86;90")
set(WARPIX_NVCC "" CACHE STRING "The CUDA compiler")
option(WARPIX_FETCH_NVCC "Unless a compiler is named, take CUDA 12.9 from conda-forge" OFF)
set(WARPIX_KERNEL_IMAGE "" CACHE FILEPATH "kernels.fatbin of a like build, to use as it is")
option(WARPIX_LINEINFO "Keep source lines in the kernels, for profilers" OFF)
option(WARPIX_QUICK_KERNELS "Compile the kernels quickly rather than well" OFF)
option(WARPIX_BUNDLE_LIBRARIES "Ship private codec libraries instead of using the system's" OFF)
option(WARPIX_PYTHON "Build the Python extension" OFF)
set(WARPIX_PYTHON_HEADERS "" CACHE PATH "The folder of Python.h, if not the interpreter's")
option(WARPIX_TESTS "Build the stand-in driver and the C tests" OFF)
option(WARPIX_WERROR "Treat warnings as errors" OFF)
option(WARPIX_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)

add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
# Fused multiply-adds would make results differ between routes and between machines.
add_compile_options(-ffp-contract=off)
# Initialisers leave fields out on purpose: zero means the default.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(WARPIX_WERROR)
  add_compile_options(-Werror)
endif()
if(WARPIX_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
include(GNUInstallDirs)
if(WARPIX_PYTHON AND NOT WARPIX_PYTHON_HEADERS)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
include(cmake/Codecs.cmake)
include(cmake/Kernels.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
add_library(warpix SHARED ${library_sources} ${kernel_image_source})
add_library(warpix::warpix ALIAS warpix)
set_target_properties(warpix PROPERTIES SOVERSION 0)
target_include_directories(warpix
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_link_libraries(warpix PRIVATE warpix_codecs Threads::Threads ${CMAKE_DL_LIBS} m)
# The pool's threads outlive any dlclose, so their code has to stay mapped.
target_link_options(warpix PRIVATE LINKER:-z,nodelete)
if(NOT WARPIX_SANITIZE)
  target_link_options(warpix PRIVATE LINKER:--no-undefined)
endif()

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(warpix_command ${command_sources})
set_target_properties(warpix_command PROPERTIES OUTPUT_NAME warpix RUNTIME_OUTPUT_DIRECTORY bin)
target_link_libraries(warpix_command PRIVATE warpix Threads::Threads)
set(botocore_program "${PROJECT_SOURCE_DIR}/python/warpix/_botocore.py")
set_source_files_properties(cli/storage.c PROPERTIES
  COMPILE_DEFINITIONS "BOTOCORE_PROGRAM_PATH=\"${botocore_program}\""
  OBJECT_DEPENDS "${botocore_program}")

if(WARPIX_PYTHON)
  include(cmake/Extension.cmake)
endif()
if(WARPIX_TESTS)
  include(cmake/Tests.cmake)
endif()
if(SKBUILD)
  include(cmake/InstallWheel.cmake)
else()
  include(cmake/Install.cmake)
endif()
