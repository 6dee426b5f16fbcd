# A project that never enables C++, over an installed yeanay or the sources at YEANAY_SOURCE.
cmake_minimum_required(VERSION 3.18...4.1)
project(c_only LANGUAGES C)

if(YEANAY_SOURCE)
  add_subdirectory(${YEANAY_SOURCE} yeanay)
else()
  find_package(yeanay CONFIG REQUIRED)
endif()

add_executable(listen_c ../../../examples/listen.c)
set_target_properties(listen_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(listen_c PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_compile_definitions(listen_c PRIVATE YEANAY_MODEL="${yeanay_MODEL}")
target_link_libraries(listen_c PRIVATE yeanay::yeanay)
