# warpix._core, on the limited API so that one file serves Python 3.11 and later.

set(package_folder "${PROJECT_BINARY_DIR}/python/warpix")
file(GLOB extension_sources CONFIGURE_DEPENDS python/ext/*.c)
add_library(warpix_core MODULE ${extension_sources})
set_target_properties(warpix_core PROPERTIES
  PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY "${package_folder}")
target_compile_definitions(warpix_core PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(warpix_core PRIVATE warpix Threads::Threads)
if(WARPIX_PYTHON_HEADERS)
  target_include_directories(warpix_core SYSTEM PRIVATE "${WARPIX_PYTHON_HEADERS}")
else()
  target_link_libraries(warpix_core PRIVATE Python::Module)
endif()

# Links to the sources make the build folder's python/ importable, and edits take effect at once.
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/python/warpix"
     python/warpix/*.py python/warpix/*.pyi python/warpix/*.typed)
file(GLOB_RECURSE old_links "${package_folder}/*.py" "${package_folder}/*.pyi")
foreach(link IN LISTS old_links)
  if(NOT EXISTS "${link}")
    file(REMOVE "${link}")
  endif()
endforeach()
foreach(file IN LISTS package_files)
  get_filename_component(folder "${package_folder}/${file}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/warpix/${file}" "${package_folder}/${file}"
       SYMBOLIC)
endforeach()

# xarray finds its backends in packages' metadata. A wheel gets this from pyproject.toml.
if(NOT SKBUILD)
  set(metadata_folder "${PROJECT_BINARY_DIR}/python/warpix.dist-info")
  file(WRITE "${metadata_folder}/METADATA"
       "Metadata-Version: 2.1\nName: warpix\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE "${metadata_folder}/entry_points.txt"
       "[xarray.backends]\nwarpix = warpix._xarray:WarpixBackend\n")
endif()
