#!/usr/bin/env bash
# Builds a wheel from this repository's last commit, through a git URL and with the system's default
# compiler, and runs the README's example from it, far from the checkout and from any compiler.
set -euo pipefail
python=$(realpath --no-symlinks "$1")
checkout=$PWD
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

mkdir tmp
TMPDIR=$PWD/tmp CCACHE_BASEDIR=$PWD/tmp \
  "$python" -m pip wheel --quiet --no-deps --no-cache-dir "git+file://$checkout"
"$python" -m venv clean
clean/bin/pip install --quiet anymetal-*.whl

if ldd clean/lib/python*/site-packages/anymetal/{_native*.so,lib/libanymetal.so} |
  grep -E 'not found|LLVM|clang|cuda|zstd|libz'; then
  echo "the wheel needs the libraries above" >&2
  exit 1
fi

awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$checkout/README.md" >example.py
env -i ANYMETAL_CACHE_DIR=cache clean/bin/python example.py
env -i clean/bin/anymetal devices
