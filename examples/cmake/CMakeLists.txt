# cmake -S . -B build && cmake --build build && build/two_models
# Add -DCMAKE_PREFIX_PATH=FOLDER if aotc is installed where CMake does not look.
cmake_minimum_required(VERSION 3.21)
project(two_models C)

find_package(aotc REQUIRED)

# Two models from one file: the whole classifier, and all but its last layer for two pictures at a time.
aotc_add_model(classifier ../digits/digits.onnx)
aotc_add_model(encoder ../digits/digits.onnx
  OPTIONS --shape image=2,1,8,8 --output max_pool2d_1 --rename max_pool2d_1=features)

add_executable(two_models two_models.c)
target_link_libraries(two_models PRIVATE classifier encoder)
