# Compiles src/gpu/kernels.cu to a fat binary and sets kernel_image_source to a C file that embeds
# it. CMake's CUDA language is not used: nothing links to the toolkit, so a bare nvcc is enough.

include("${CMAKE_CURRENT_LIST_DIR}/Nvcc.cmake")

execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9]+" known "${known}")
if(WARPIX_CUDA_ARCHITECTURES STREQUAL "all")
  # Code for X.y also runs on X.z where z > y, so these cover every GPU from 7.0 to 12.1.
  set(architectures "")
  foreach(architecture 70 75 80 86 89 90 100 110 120)
    if(architecture IN_LIST known)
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
foreach(architecture IN LISTS architectures)
  if(NOT architecture IN_LIST known)
    message(FATAL_ERROR "${nvcc_program} does not know sm_${architecture}, but only ${known}. "
                        "Name another compiler in WARPIX_NVCC or CUDACXX.")
  endif()
endforeach()

# The driver compiles PTX for a GPU that has no code of its own and is at least as new as the PTX.
# CUDA 12 does not know 11.0, so that GPU takes a second, older PTX.
list(GET architectures -1 ptx)
if(WARPIX_CUDA_ARCHITECTURES STREQUAL "all" AND ptx GREATER 110 AND NOT 110 IN_LIST known)
  list(PREPEND ptx 100)
endif()

# --fmad=false is the device's -ffp-contract=off.
set(nvcc_flags -std=c++17 -O3 --fmad=false --threads 0 -Wno-deprecated-gpu-targets)
set(kernel_architectures "")
foreach(architecture IN LISTS architectures)
  list(APPEND nvcc_flags -gencode arch=compute_${architecture},code=sm_${architecture})
  string(APPEND kernel_architectures "sm_${architecture} ")
endforeach()
foreach(architecture IN LISTS ptx)
  list(APPEND nvcc_flags -gencode arch=compute_${architecture},code=compute_${architecture})
  string(APPEND kernel_architectures "compute_${architecture} ")
endforeach()
string(STRIP "${kernel_architectures}" kernel_architectures)
if(WARPIX_LINEINFO)
  list(APPEND nvcc_flags -lineinfo)
endif()
if(WARPIX_QUICK_KERNELS)
  execute_process(COMMAND ${nvcc} --help OUTPUT_VARIABLE nvcc_help)
  if(nvcc_help MATCHES "--Ofast-compile")
    list(APPEND nvcc_flags --Ofast-compile max)
  endif()
endif()
if(WARPIX_WERROR)
  list(APPEND nvcc_flags -Werror all-warnings)
endif()

set(kernel_source "${PROJECT_SOURCE_DIR}/src/gpu/kernels.cu")
if(WARPIX_KERNEL_IMAGE)
  set(kernel_image "${WARPIX_KERNEL_IMAGE}")
else()
  set(kernel_image "${PROJECT_BINARY_DIR}/kernels.fatbin")
  add_custom_command(
    OUTPUT "${kernel_image}"
    COMMAND ${nvcc} -fatbin ${nvcc_flags} "-I${PROJECT_SOURCE_DIR}/src"
            "-I${PROJECT_SOURCE_DIR}/include" -MD -MF "${kernel_image}.d" -o "${kernel_image}"
            "${kernel_source}"
    DEPENDS "${kernel_source}"
    DEPFILE "${kernel_image}.d"
    COMMENT "Compiling the kernels for ${kernel_architectures}"
    VERBATIM)
endif()

set(kernel_image_source "${PROJECT_BINARY_DIR}/kernel_image.c")
configure_file("${CMAKE_CURRENT_LIST_DIR}/kernel_image.c.in" "${kernel_image_source}" @ONLY)
set_source_files_properties("${kernel_image_source}" PROPERTIES OBJECT_DEPENDS "${kernel_image}")
