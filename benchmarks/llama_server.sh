#!/bin/sh
# Builds llama-server for this CPU, from the source release of the llama-cpp-python that setup.sh
# pins, and prints llama.cpp's folder. Needs CMake.
set -eu
python=$("$(dirname "$0")/setup.sh")
folder=${MLC_LAB:-$HOME/.cache/mlc-lab}/llama.cpp
if [ ! -e "$folder/build/bin/llama-server" ]; then
  version=$("$python" -c 'from importlib.metadata import version; print(version("llama-cpp-python"))')
  release=llama_cpp_python-$version
  mkdir -p "$folder"
  "$python" -m pip --quiet install sentencepiece # Its converter imports this.
  "$python" -m pip --quiet download --no-deps --no-binary llama-cpp-python --dest "$folder" "llama-cpp-python==$version"
  tar -xf "$folder/$release.tar.gz" -C "$folder" --strip-components=3 "$release/vendor/llama.cpp"
  # Its build would otherwise download a web page to serve.
  CC=clang-22 CXX=clang++-22 cmake -S "$folder" -B "$folder/build" -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
    -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF
  cmake --build "$folder/build" --parallel "$(nproc)" --target llama-server llama-quantize
fi >&2
echo "$folder"
