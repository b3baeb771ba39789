# Compiles src/gpu/kernels.cu to a fat binary and sets kernel_image_source to a C file that embeds
# it. CMake's CUDA language is not used: nothing links to the toolkit, so a bare nvcc is enough.

# PATH comes first, then NVIDIA's Python packages, then the toolkit's usual folder.
set(python_nvcc_folders "")
if(Python_EXECUTABLE)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import sys; print(*(p + '/nvidia/cu13/bin' for p in sys.path if p), sep=';', end='')"
    OUTPUT_VARIABLE python_nvcc_folders)
endif()
find_program(WARPIX_NVCC nvcc PATHS ${python_nvcc_folders} /usr/local/cuda/bin
             NO_CMAKE_SYSTEM_PATH DOC "The CUDA compiler")
if(NOT WARPIX_NVCC)
  message(FATAL_ERROR "nvcc is not on PATH. Install CUDA 12 or 13, or name it: -DWARPIX_NVCC=FILE")
endif()
message(STATUS "Using nvcc: ${WARPIX_NVCC}")

execute_process(COMMAND "${WARPIX_NVCC}" --version OUTPUT_VARIABLE nvcc_banner
                COMMAND_ERROR_IS_FATAL ANY)
if(NOT nvcc_banner MATCHES "release ([0-9]+)\\.([0-9]+)")
  message(FATAL_ERROR "${WARPIX_NVCC} does not tell its release of CUDA:\n${nvcc_banner}")
endif()
# In the form of cuDriverGetVersion: 12090 for 12.9.
math(EXPR kernel_cuda_version "${CMAKE_MATCH_1} * 1000 + ${CMAKE_MATCH_2} * 10")

if(WARPIX_CUDA_ARCHITECTURES STREQUAL "all")
  execute_process(COMMAND "${WARPIX_NVCC}" --list-gpu-code OUTPUT_VARIABLE supported
                  COMMAND_ERROR_IS_FATAL ANY)
  # Code for X.y also runs on X.z where z > y, so these cover every GPU from 7.5 to 12.1.
  set(architectures "")
  foreach(architecture 75 80 86 89 90 100 110 120)
    if(supported MATCHES "sm_${architecture}\n")
      list(APPEND architectures ${architecture})
    endif()
  endforeach()
else()
  string(REGEX REPLACE "[ ,]+" ";" architectures "${WARPIX_CUDA_ARCHITECTURES}")
  list(SORT architectures COMPARE NATURAL)
endif()
if(NOT architectures MATCHES "^[0-9]+(;[0-9]+)*$")
  message(FATAL_ERROR "WARPIX_CUDA_ARCHITECTURES is '${WARPIX_CUDA_ARCHITECTURES}'. "
                      "Give numbers such as 86;90, or all with the nvcc of CUDA 12 or 13.")
endif()

# --fmad=false is the device's -ffp-contract=off.
set(nvcc_flags -std=c++17 -O3 --fmad=false --threads 0)
set(kernel_architectures "")
foreach(architecture IN LISTS architectures)
  list(APPEND nvcc_flags -gencode arch=compute_${architecture},code=sm_${architecture})
  string(APPEND kernel_architectures "sm_${architecture} ")
endforeach()
# The driver compiles this PTX for GPUs that are newer than all of the above.
list(GET architectures -1 newest)
list(APPEND nvcc_flags -gencode arch=compute_${newest},code=compute_${newest})
string(APPEND kernel_architectures "compute_${newest}")
if(WARPIX_LINEINFO)
  list(APPEND nvcc_flags -lineinfo)
endif()
if(WARPIX_QUICK_KERNELS)
  execute_process(COMMAND "${WARPIX_NVCC}" --help OUTPUT_VARIABLE nvcc_help)
  if(nvcc_help MATCHES "--Ofast-compile")
    list(APPEND nvcc_flags --Ofast-compile max)
  endif()
endif()
if(WARPIX_WERROR)
  list(APPEND nvcc_flags -Werror all-warnings)
endif()

set(kernel_source "${PROJECT_SOURCE_DIR}/src/gpu/kernels.cu")
set(kernel_image "${PROJECT_BINARY_DIR}/kernels.fatbin")
add_custom_command(
  OUTPUT "${kernel_image}"
  COMMAND "${WARPIX_NVCC}" -fatbin ${nvcc_flags} "-I${PROJECT_SOURCE_DIR}/src"
          "-I${PROJECT_SOURCE_DIR}/include" -MD -MF "${kernel_image}.d" -o "${kernel_image}"
          "${kernel_source}"
  DEPENDS "${kernel_source}"
  DEPFILE "${kernel_image}.d"
  COMMENT "Compiling the kernels for ${kernel_architectures}"
  VERBATIM)

set(kernel_image_source "${PROJECT_BINARY_DIR}/kernel_image.c")
configure_file("${CMAKE_CURRENT_LIST_DIR}/kernel_image.c.in" "${kernel_image_source}" @ONLY)
set_source_files_properties("${kernel_image_source}" PROPERTIES OBJECT_DEPENDS "${kernel_image}")
