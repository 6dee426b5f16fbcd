# cmake -S examples -B build/train_robot -Dyeanay_DIR="$(yeanay --cmake-dir)"
cmake_minimum_required(VERSION 3.18...4.1)
project(train_robot LANGUAGES CXX)

find_package(yeanay 0.3 CONFIG REQUIRED)

add_executable(train_robot train_robot.cpp)
target_link_libraries(train_robot PRIVATE yeanay::yeanay)
target_compile_definitions(train_robot PRIVATE YEANAY_MODEL="${yeanay_MODEL}"
                                               CLIP_DIRECTORY="${PROJECT_SOURCE_DIR}")
