# shellcheck shell=bash
# Sourced by the quick start and the test scripts, to install missing Debian or Ubuntu packages.

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "There is no sudo here. Run this as root, then try again: $*" >&2
    return 1
  fi
}

refresh_package_lists() {
  [[ -n ${package_lists_are_fresh:-} ]] || as_root apt-get update -qq
  package_lists_are_fresh=yes
}

# install_packages NAME...
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on as if it had the likes of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  refresh_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# install_programs NAME...: for programs whose package has their name, unless they are on PATH.
install_programs() {
  local program missing=()
  for program in "$@"; do
    command -v "$program" >/dev/null || missing+=("$program")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

# install_libraries MODULE=PACKAGE...: unless pkg-config knows the module. Asking it, not dpkg,
# leaves a rival package such as libcurl4-gnutls-dev in place.
install_libraries() {
  local library missing=()
  for library in "$@"; do
    pkg-config --exists "${library%=*}" || missing+=("${library#*=}")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_build_dependencies() {
  install_programs gcc make cmake pkg-config
  [[ -f /usr/include/stdio.h ]] || install_packages libc6-dev
  [[ -f /usr/include/csv.h ]] || install_packages libcsv-dev
  install_libraries libcurl=libcurl4-openssl-dev libevent_openssl=libevent-dev \
    jansson=libjansson-dev sqlite3=libsqlite3-dev openssl=libssl-dev yaml-0.1=libyaml-dev \
    libbsd=libbsd-dev jemalloc=libjemalloc-dev
}
