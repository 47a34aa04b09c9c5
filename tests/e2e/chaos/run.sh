#!/usr/bin/env bash
# Builds Ferry with optimisation, and runs the long form of the replicas' chaos test.
# CHAOS_JOBS, CHAOS_FAULTS and CHAOS_SEED are passed on, and arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."
source tests/setup.sh

build='build-bench'
install_build_dependencies
install_libraries cmocka=libcmocka-dev
install_tools
generate . "$build" -DCMAKE_BUILD_TYPE=RelWithDebInfo -DFERRY_TESTS=ON
compile "$build" ferry
CHAOS_JOBS=${CHAOS_JOBS:-5000} CHAOS_FAULTS=${CHAOS_FAULTS:-200} FERRY_BINARY=$PWD/$build/ferry \
  exec "$python" -m pytest -s tests/e2e/test_replica_chaos.py "$@"
