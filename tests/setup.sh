# shellcheck shell=bash
# Sourced by the test scripts, from the project's root: their tools and their builds.
source deploy/packages.sh

build='build-test'
tools=${FERRY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ferry/tools}

step() { printf '\n==> %s (at %d s)\n' "$*" "$SECONDS"; }

# Paths are made relative, so that every checkout and build folder shares the one cache.
export CCACHE_DIR=${CCACHE_DIR:-$tools-ccache} CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

# These only save time, so a machine that cannot get one builds without it.
install_accelerators() {
  local pair
  for pair in ccache=ccache ninja=ninja-build mold=mold; do
    have "${pair%=*}" || install_packages "${pair#*=}" ||
      echo "NOTICE: building without ${pair%=*}." >&2
  done
}

# generate SOURCE FOLDER [OPTION...]: runs CMake, with the accelerators that work with $CC.
generate() {
  local launcher='' linker='' generator='Unix Makefiles'
  install_build_dependencies
  install_accelerators
  ! have ccache || launcher=ccache
  ! have ninja || generator=Ninja
  ! "${CC:-cc}" -fuse-ld=mold -Wl,--version &>/dev/null || linker=-fuse-ld=mold
  # Unlike -G, the variable leaves an existing folder with the generator that it has.
  CMAKE_GENERATOR=$generator cmake -S "$1" -B "$2" --log-level=WARNING \
    -DCMAKE_C_COMPILER_LAUNCHER="$launcher" -DCMAKE_EXE_LINKER_FLAGS="$linker${LDFLAGS:+ $LDFLAGS}" \
    "${@:3}"
}

# compile FOLDER [TARGET...]: prints only what is more than progress.
compile() {
  cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"} | { grep -v '^\[' || true; }
}

configure() {
  install_build_dependencies
  install_libraries cmocka=libcmocka-dev
  generate . "$build" -DCMAKE_BUILD_TYPE=Debug \
    -DFERRY_TESTS=ON -DFERRY_SANITIZE=ON -DFERRY_WERROR=ON
}

# Succeeds if KUBEBUILDER_ASSETS or PATH has all of these programs.
have() {
  local program
  for program in "$@"; do
    [[ -n ${KUBEBUILDER_ASSETS:-} && -x $KUBEBUILDER_ASSETS/$program ]] ||
      command -v "$program" >/dev/null || return 1
  done
}

# install_from_conda_forge PACKAGE...: into $tools, which then leads PATH. Fails if some are missing
# and there is no conda client, or the client fails.
install_from_conda_forge() {
  local package client verb=create missing=()
  for package in "$@"; do
    compgen -G "$tools/conda-meta/${package%%=*}-[0-9]*.json" >/dev/null || missing+=("$package")
  done
  if ((${#missing[@]})); then
    client=$(type -P micromamba mamba conda | head -n 1) || true
    client=${client:-${MAMBA_EXE:-${CONDA_EXE:-}}}
    [[ -n $client ]] || return 1
    [[ ! -d $tools/conda-meta ]] || verb=install
    echo "Installing from conda-forge into $tools: ${missing[*]}"
    "$client" "$verb" --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
      "${missing[@]}" || return 1
  fi
  export PATH=$tools/bin:$PATH
}

# conda-forge's package lacks promtool, and installing Debian's would start a service. So this only
# takes the two programs out of Debian's, into a folder that then leads PATH.
unpack_prometheus() {
  local folder=$tools-prometheus package
  export PATH=$folder/usr/bin:$PATH
  if have prometheus promtool || ! have apt-get; then return 0; fi
  echo "Unpacking Prometheus into $folder"
  refresh_package_lists
  mkdir -p "$folder"
  # Newer releases have promtool in a package of its own.
  for package in prometheus promtool; do
    [[ ! -x $folder/usr/bin/$package ]] || continue
    (cd "$folder" && apt-get download -qq "$package" && dpkg-deb -x "$package"_*.deb . && rm ./*.deb)
  done
}

# build_release COMMIT PROGRAM BUILD_TYPE: from git history, once, into $tools-releases/COMMIT, which
# then has its source and the binary PROGRAM.
build_release() {
  local folder=$tools-releases/$1 scratch=$tools-releases/$1/build-$2
  [[ ! -x $folder/$2 ]] || return 0
  echo "Building $folder/$2"
  rm -rf "$scratch"
  mkdir -p "$folder"
  git archive "$1" | tar -x -C "$folder"
  generate "$folder" "$scratch" -DCMAKE_BUILD_TYPE="$3" >/dev/null
  compile "$scratch" ferry
  mv "$scratch/ferry" "$folder/$2"
  rm -r "$scratch"
}

# For the tests of upgrades, which need no optimisation.
build_releases() {
  local version commit
  while read -r -u 3 version commit _; do
    if [[ -x $tools-releases/$commit/ferry ]] || git cat-file -e "$commit^{commit}" 2>/dev/null; then
      build_release "$commit" ferry None
    else
      echo "NOTICE: git history here lacks release $version ($commit), so the upgrade from it" \
        "cannot be tested. In a shallow clone, run: git fetch --unshallow" >&2
    fi
  done 3< <(grep '^[^#]' tests/releases.txt)
}

# Each LLVM release formats and warns differently, so use the project's own where it can be had.
# Sets $llvm to the suffix of the programs' names.
install_clang_tools() {
  llvm=-14
  have "clang-format$llvm" "clang-tidy$llvm" && return
  if have apt-get && refresh_package_lists && apt-cache show "clang-tidy$llvm" &>/dev/null; then
    install_packages "clang-format$llvm" "clang-tidy$llvm"
  else
    echo "WARNING: LLVM 14 is not to be had here; another release may find other faults." >&2
    llvm=''
    install_programs clang-format clang-tidy
  fi
}

# Ubuntu has Chromium only as a snap, so there the browser's tests run only if it is here already.
install_browser() {
  have chromium chromedriver || grep -qsi ubuntu /etc/os-release ||
    install_packages chromium chromium-driver
}

# Sets $python to an interpreter that has pytest, and puts all else that can be had on PATH.
# shellcheck disable=SC2034  # The scripts that source this read $python.
install_tools() {
  local packages=(python=3.12 pytest pytest-timeout pytest-xdist python-kubernetes pyyaml
    pytorch-cpu numpy selenium ruff mypy)
  have etcd || packages+=(etcd)
  # As a pair, because kubectl works only with servers near its own version.
  have kube-apiserver kube-controller-manager kube-scheduler kubectl ||
    packages+=(kubernetes-server=1.34 kubernetes-client=1.34)
  have helm || packages+=(kubernetes-helm)
  install_programs openssl file zsh fish
  have groff || install_packages groff-base
  have prometheus promtool || unpack_prometheus
  have dpkg-shlibdeps || install_packages dpkg-dev
  have systemd-analyze || install_packages systemd
  install_packages libfaketime
  if install_from_conda_forge "${packages[@]}"; then
    python=$tools/bin/python
  else
    echo "WARNING: nothing could be installed from conda-forge (it takes micromamba, mamba or" \
      "conda). Checks that need Kubernetes, Helm, PyTorch or ruff run only if those are here." >&2
    install_packages python3-pytest python3-pytest-timeout python3-pytest-xdist \
      python3-kubernetes python3-yaml
    install_programs mypy
    python=/usr/bin/python3
  fi
}
