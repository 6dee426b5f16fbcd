# A project whose own Eigen has another alignment, index type and storage order than ours.
cmake_minimum_required(VERSION 3.18...4.1)
project(own_eigen LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 14) # linking yeanay must raise this
find_package(yeanay CONFIG REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(own_eigen main.cpp)
target_compile_definitions(own_eigen PRIVATE YEANAY_MODEL="${yeanay_MODEL}" EIGEN_MAX_ALIGN_BYTES=64
                           EIGEN_DEFAULT_DENSE_INDEX_TYPE=int EIGEN_DEFAULT_TO_ROW_MAJOR)
target_link_libraries(own_eigen PRIVATE yeanay::yeanay Eigen3::Eigen)
