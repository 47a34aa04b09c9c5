#!/usr/bin/env bash
# Builds with optimisation and runs the benchmarks: all of them, or those that are named.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source tests/setup.sh

install_build_dependencies
install_libraries cmocka=libcmocka-dev
install_tools
cmake -S . -B build-bench --log-level=WARNING -DFERRY_TESTS=ON >&2
cmake --build build-bench --parallel "$(nproc)" --target ferry bench_load scheduler_scale >&2
FERRY_BINARY=$PWD/build-bench/ferry PYTHONPATH=tests/e2e "$python" tests/bench/bench.py "$@"
