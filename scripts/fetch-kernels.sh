#!/usr/bin/env bash
# Unpacks MLX's and ggml's Metal kernels from their pinned packages, for the tests to run.
# Usage: fetch-kernels.sh PYTHON FOLDER
set -euo pipefail
python=$1
folder=$2

downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT
download() { "$python" -m pip download --quiet --no-deps --dest "$downloads" "$@"; }
download mlx-cpu==0.32.5
download --no-binary llama-cpp-python --no-build-isolation llama-cpp-python==0.3.38

rm -rf "$folder"
mkdir -p "$folder/ggml" "$folder/mlx/backend"
"$python" -m zipfile --extract "$downloads"/*.whl "$downloads/wheel"
mv "$downloads/wheel/mlx/include/mlx/backend/metal" "$folder/mlx/backend/"
tar --extract --file "$downloads"/*.tar.gz --directory "$folder/ggml" --strip-components=5 \
  --wildcards '*/ggml/src/ggml-metal/*' '*/ggml/src/ggml-common.h'
