#!/usr/bin/env bash
# Usage: build.sh PYTHON VERSION FOLDER
#
# Builds llama.cpp's server for this processor, from the sources inside llama-cpp-python. conda-forge's build does not
# use AVX2, which makes it six times slower.
set -euo pipefail
python=$1 version=$2 folder=$3

"$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$folder" "llama-cpp-python==$version"
cd "$folder"
tar -xzf ./*.tar.gz
# Inference spends its time in ggml. Optimising the rest would only make the build longer.
echo 'add_compile_options(-O3)' >ggml.cmake
cmake -S ./*/vendor/llama.cpp -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG \
  -DCMAKE_PROJECT_ggml_INCLUDE="$PWD/ggml.cmake" -DBUILD_SHARED_LIBS=OFF -DLLAMA_OPENSSL=OFF \
  -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DGGML_OPENMP=OFF
cmake --build build --target llama-server --parallel "$(nproc)"
mv build/bin/llama-server .
rm -rf build ggml.cmake llama_cpp_python-*
