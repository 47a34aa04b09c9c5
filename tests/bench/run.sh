#!/usr/bin/env bash
# Builds today's Ferry and the first release with the same optimisation, and runs the benchmarks.
#   tests/bench/run.sh [NAME...] [--scale FRACTION] [--rounds N] [--only today|release]
#   tests/bench/run.sh waits|replay [--trace FILE] [--nodes N,N...] [--mode MODE] [--seconds N]
# With --help it lists the names.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source tests/setup.sh

build='build-bench'
optimisation=RelWithDebInfo
release=$(awk '/^[^#]/ { print $2; exit }' tests/releases.txt)
{
  install_build_dependencies
  install_libraries cmocka=libcmocka-dev
  install_tools
  generate . "$build" -DCMAKE_BUILD_TYPE="$optimisation" -DFERRY_TESTS=ON
  compile "$build" ferry bench_load bench_balancer scheduler_scale
  build_release "$release" ferry-optimised "$optimisation"
} >&2
FERRY_BINARY=$PWD/$build/ferry PYTHONPATH=tests/e2e exec "$python" tests/bench/bench.py \
  --release "$tools-releases/$release/ferry-optimised" "$@"
