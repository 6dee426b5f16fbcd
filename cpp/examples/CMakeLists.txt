# cmake -S cpp/examples -B build/examples -Dyeanay_DIR="$(yeanay --cmake-dir)"
cmake_minimum_required(VERSION 3.18...4.1)
project(yeanay_examples LANGUAGES C CXX)

find_package(yeanay 0.1 CONFIG REQUIRED)

add_executable(listen listen.cpp)
add_executable(listen_c listen.c)
add_executable(object_names object_names.cpp)

foreach(example listen listen_c object_names)
  target_link_libraries(${example} PRIVATE yeanay::yeanay)
  target_compile_definitions(${example} PRIVATE YEANAY_MODEL="${yeanay_MODEL}")
endforeach()
