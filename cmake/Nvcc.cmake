# Chooses the CUDA compiler. Sets nvcc to its command, and kernel_cuda_version to its release.

# CUDACXX is CMake's own variable for a CUDA compiler, and may hold options after the program.
foreach(variable WARPIX_NVCC CUDACXX)
  if(NOT WARPIX_NVCC AND NOT "$ENV{${variable}}" STREQUAL "")
    set(WARPIX_NVCC "$ENV{${variable}}" CACHE STRING "The CUDA compiler" FORCE)
  endif()
endforeach()

if(WARPIX_NVCC)
  separate_arguments(nvcc UNIX_COMMAND PROGRAM SEPARATE_ARGS "${WARPIX_NVCC}")
  if(EXISTS "${WARPIX_NVCC}")
    set(nvcc "${WARPIX_NVCC}")
  elseif(NOT nvcc)
    message(FATAL_ERROR "The CUDA compiler that was named, ${WARPIX_NVCC}, does not exist")
  endif()
elseif(WARPIX_FETCH_NVCC)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  set(cuda_pins "${PROJECT_SOURCE_DIR}/scripts/requirements/cuda.txt")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/scripts/conda_environment.py"
            "${cuda_pins}"
    OUTPUT_VARIABLE toolchain OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not fetch CUDA from conda-forge; that takes a network and "
                        "py-rattler. Or name an nvcc of your own in WARPIX_NVCC or CUDACXX.")
  endif()
  file(GLOB host_compiler "${toolchain}/bin/*-conda-linux-gnu-g++")
  set(nvcc "${toolchain}/bin/nvcc" -ccbin "${host_compiler}")
  # If the cache is cleared, the next build comes here again.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${cuda_pins}"
               "${toolchain}/complete")
else()
  find_program(nvcc nvcc PATHS /usr/local/cuda/bin NO_CMAKE_SYSTEM_PATH NO_CACHE)
  if(NOT nvcc)
    message(FATAL_ERROR "nvcc is not on PATH. Install CUDA 12 or 13, name it with "
                        "-DWARPIX_NVCC=FILE, or have it fetched with -DWARPIX_FETCH_NVCC=ON.")
  endif()
endif()

list(GET nvcc 0 nvcc_program)
execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE nvcc_banner COMMAND_ERROR_IS_FATAL ANY)
if(NOT nvcc_banner MATCHES "release ([0-9]+)\\.([0-9]+)")
  message(FATAL_ERROR "${nvcc_program} does not tell its release of CUDA:\n${nvcc_banner}")
endif()
message(STATUS "Using nvcc: ${nvcc_program} (CUDA ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})")
# In the form of cuDriverGetVersion: 12090 for 12.9.
math(EXPR kernel_cuda_version "${CMAKE_MATCH_1} * 1000 + ${CMAKE_MATCH_2} * 10")
