#!/usr/bin/env bash
# Installs what is missing, builds with ASan, UBSan and -Werror, and runs every test.
# Arguments go to pytest. With CI=true, a skipped test is a failure.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tests/setup.sh

step "Building in $build"
configure
compile "$build"

step "Checking for test tools"
install_tools
install_browser
install_clang_tools
build_releases

failed=()
step "Unit tests"
(cd "$build" && ctest --parallel "$(nproc)" --output-on-failure --timeout 600) || failed+=(unit)

# The tests mostly wait, so even a small machine runs three files at once. Each of the workers may
# start three control planes, which is why a large machine runs no more than that.
step "End-to-end tests"
FERRY_BINARY=$PWD/$build/ferry "$python" -m pytest -n 3 --dist loadfile --durations 10 "$@" ||
  failed+=(end-to-end)

if ((${#failed[@]})); then
  echo "FAILED: ${failed[*]} tests" >&2
  exit 1
fi
