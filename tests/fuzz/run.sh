#!/usr/bin/env bash
# Installs what is missing, builds the fuzz targets, and runs them all at once for SECONDS (10).
#   tests/fuzz/run.sh [SECONDS] [TARGET...]
# What they learn stays in build-fuzz/corpus, so a later run goes on from there.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source tests/setup.sh

seconds=${1:-10}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || { echo "Usage: $0 [SECONDS] [TARGET...]" >&2; exit 2; }
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(basename -s _fuzz.c tests/fuzz/*_fuzz.c)
build='build-fuzz'

step "Building the fuzz targets in $build"
install_build_dependencies
install_programs clang
# Debian and Ubuntu package clang's sanitizers and libFuzzer apart from it.
if ! echo 'int LLVMFuzzerTestOneInput() { return 0; }' |
  clang -x c -fsanitize=address,fuzzer -o /dev/null - 2>/dev/null; then
  install_packages "libclang-rt-$(clang -dumpversion | cut -d . -f 1)-dev"
fi
CC=clang generate . "$build" -DCMAKE_BUILD_TYPE=None -DFERRY_FUZZ=ON -DFERRY_SANITIZE=ON
compile "$build" "${targets[@]/#/fuzz_}"

# One target makes a database for each input, which is far quicker in memory.
TMPDIR=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
export TMPDIR UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=quarantine_size_mb=16
trap 'jobs -p | xargs -r kill; rm -rf "$TMPDIR"' EXIT

step "Fuzzing for $seconds s: ${targets[*]}"
declare -A processes
for target in "${targets[@]}"; do
  mkdir -p "$build/corpus/$target"
  "$build/tests/fuzz/fuzz_$target" -max_total_time="$seconds" -max_len=8192 -timeout=60 \
    -rss_limit_mb=1024 -artifact_prefix="$build/$target-" \
    "$build/corpus/$target" "tests/fuzz/seeds/$target" &>"$build/$target.log" &
  processes[$target]=$!
done

status=0
for target in "${targets[@]}"; do
  if wait "${processes[$target]}"; then
    echo "$target: $(tail -n 1 "$build/$target.log")"
  else
    grep -v '^#[0-9]' "$build/$target.log" | tail -n 80
    echo "FAILED: fuzzing $target. To repeat it, give the input saved above to" \
      "$build/tests/fuzz/fuzz_$target." >&2
    status=1
  fi
done
exit "$status"
