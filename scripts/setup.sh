#!/usr/bin/env bash
# Installs what a build needs (`toolchain`, which also makes .venv) or what the benchmarks need
# (`peers`): from Debian where that has LLVM 22 and we may install, else from conda-forge into
# .toolchain. ANYMETAL_TOOLCHAIN=conda asks for the latter.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1-} in
  toolchain)
    debian=(ccache clang-22 clang-format-22 clang-tidy-22 g++ git libclang-22-dev libgmock-dev
      libgtest-dev libpolly-22-dev libzstd-dev lld-22 llvm-22-dev nlohmann-json3-dev python3-dev
      python3-venv zlib1g-dev)
    conda=(ccache clang-tools=22 clangdev=22 clangxx=22 gmock gtest lld=22 llvmdev=22
      nlohmann_json python=3.12 zlib zstd-static)
    ;;
  peers)
    debian=(pocl-opencl-icd)
    conda=(pocl)
    ;;
  *)
    echo "usage: $0 toolchain|peers" >&2
    exit 2
    ;;
esac

from_debian() {
  [[ ${ANYMETAL_TOOLCHAIN-} != conda && ! -d .toolchain ]] && command -v apt-get >/dev/null || return
  local installed
  installed=$(dpkg-query --show --showformat='${Status}\n' "${debian[@]}" 2>/dev/null | grep -c 'ok installed')
  [[ $installed == "${#debian[@]}" ]] && return

  local as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo --non-interactive)
  "${as_root[@]}" true 2>/dev/null && "${as_root[@]}" apt-get --quiet update &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get --quiet --yes --no-install-recommends install "${debian[@]}"
}

from_conda() {
  local manager action=create
  if ! manager=$(type -P micromamba mamba conda | head -n 1) && [[ -z $manager ]]; then
    echo "Install micromamba, mamba or conda and try again; or, on Debian 12, run as root:" >&2
    echo "  apt-get install ${debian[*]}" >&2
    exit 1
  fi
  [[ -d .toolchain/conda-meta ]] && action=install
  "$manager" $action --yes --quiet --prefix "$PWD/.toolchain" \
    --override-channels --channel conda-forge "${conda[@]}"
}

from_debian || from_conda

if [[ ! -x .venv/bin/python ]]; then
  # Debian's packages come with headers for Debian's Python.
  python=/usr/bin/python3
  [[ -d .toolchain ]] && python=.toolchain/bin/python3
  "$python" -m venv .venv
fi
