#!/usr/bin/env bash
# Builds Ferry, starts a manager and two workers on this machine, runs a two-rank job, and stops.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source deploy/packages.sh

step() { printf '\n==> %s\n' "$*"; }

clean_up() {
  trap '' INT TERM
  # Jobs outlive their agents by design, so the job has to go first.
  if [[ -n $submitted ]]; then
    timeout 60 build/ferry delete pytorchjob hello >/dev/null || true
  fi
  if [[ -n $server ]]; then
    kill "$server" 2>/dev/null || true
    wait "$server" || true
  fi
  rm -rf "$work"
}

wait_for_manager() {
  local deadline=$((SECONDS + 120))
  until [[ -f $KUBECONFIG ]] && build/ferry get localqueue default >/dev/null 2>&1; do
    if ! kill -0 "$server" 2>/dev/null || ((SECONDS > deadline)); then
      echo "The manager did not start:" >&2
      cat "$work/ferry.log" >&2
      return 1
    fi
    sleep 0.2
  done
}

step "Checking for a compiler, libraries and Python"
install_build_dependencies
install_programs python3

step "Building build/ferry"
cmake -S . -B build --log-level=WARNING
cmake --build build --target ferry --parallel "$(nproc)" | { grep -Ev '^\[.*%] (Building|Linking)' || true; }

step "Starting a manager and two workers"
work=$(mktemp -d) server='' submitted=''
export KUBECONFIG=$work/data/admin.kubeconfig
trap clean_up EXIT
# In a session of its own, Ctrl-C does not reach it before clean_up has deleted the job.
setsid build/ferry up --data-dir "$work/data" --listen 127.0.0.1:0 >"$work/ferry.log" 2>&1 &
server=$!
wait_for_manager

step "Running deploy/examples/hello.yaml"
submitted=yes
build/ferry submit -f deploy/examples/hello.yaml --follow
echo
build/ferry get pytorchjobs
echo
build/ferry get workerclusters

step "Stopping"
trap - EXIT
clean_up

cat <<NEXT

The job succeeded, and nothing is left running. To go on, in $PWD:

  build/ferry up --data-dir ~/ferry --listen 127.0.0.1:7443 &
  export KUBECONFIG=~/ferry/admin.kubeconfig
  build/ferry submit -f deploy/examples/hello.yaml --follow
  build/ferry apply -f deploy/examples/queues.yaml    # quota for two teams
  build/ferry get clusterqueues                       # kubectl works too
  build/ferry --help

To install it: sudo cmake --install build, or see docs/install.md.
NEXT
