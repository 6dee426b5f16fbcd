cmake_minimum_required(VERSION 3.18...4.1)
project(yeanay VERSION 0.1.0 LANGUAGES CXX)

option(YEANAY_PYTHON "Build the Python module" ${SKBUILD})

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/dependencies.cmake)
include(cmake/kernels.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "kernels/target\\.cpp$")
add_library(yeanay STATIC ${core_sources} ${yeanay_kernel_objects})
add_library(yeanay::yeanay ALIAS yeanay)
yeanay_private_settings(yeanay Eigen_yeanay)
target_compile_definitions(yeanay PRIVATE ${yeanay_kernel_definitions})
target_compile_features(yeanay PUBLIC cxx_std_17)
target_include_directories(yeanay PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)

if(YEANAY_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  yeanay_private_settings(_core Eigen_yeanay)
  target_compile_options(_core PRIVATE -O1) # glue only; it builds in half the time
  target_link_libraries(_core PRIVATE yeanay)
  install(TARGETS _core DESTINATION .)
endif()
