# Compiles the target's sources as one translation unit for each directory. Parsing and instantiating
# the headers of Eigen, nlohmann/json and pybind11 dominates the build, and is then done once.
# File-local names must therefore be unique within a directory.
function(yeanay_use_unity_build target)
  set_target_properties(${target} PROPERTIES
                        UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source ${sources})
    get_filename_component(directory ${source} DIRECTORY)
    get_filename_component(group ${directory} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
