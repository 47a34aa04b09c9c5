#!/usr/bin/env bash
# Installs what is missing and runs the linters side by side: all of them, or those that are named.
#   tests/lint.sh [format] [shell] [ruff] [mypy] [javascript] [boundaries] [tidy]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tests/setup.sh

# sources PATTERN: the project's files of that name, each ending in a NUL.
sources() {
  find . \( -path './build*' -o -path './.*' ! -path './.ci*' \) -prune -o \
    -type f -name "$1" -printf '%P\0' | sort -z
}

lint_format() { sources '*.[ch]' | xargs -0 "clang-format$llvm" --dry-run -Werror; }

lint_shell() {
  sources '*.sh' | xargs -0 shellcheck --external-sources .ci/run deploy/debian/*
}

skip() {
  echo "!!! SKIPPED: $1 is not installed. With CI=true this is a failure." >&2
  [[ ${CI:-} != true ]]
}

lint_ruff() { if have ruff; then ruff check .; else skip ruff; fi; }

# The linters go outside the tree, and are installed again when their pinned versions change.
lint_javascript() (
  tools=$tools/node install_from_conda_forge nodejs=22 || have npm || { skip npm; return; }
  local folder=$tools/javascript
  if ! cmp -s dashboard/package.json "$folder/installed.json"; then
    install -D -m 644 dashboard/package.json "$folder/package.json" &&
      npm install --prefix "$folder" --no-package-lock --no-audit --no-fund --ignore-scripts &&
      cp dashboard/package.json "$folder/installed.json" || return
  fi
  export NODE_PATH=$folder/node_modules PATH=$folder/node_modules/.bin:$PATH
  cd dashboard && prettier --check . && eslint --max-warnings 0 . && tsc
)

lint_mypy() { sources '*.py' | grep -zEv '^tests/(e2e|bench)/' | xargs -0 mypy; }

# Calls are read from the object files, which the tests then need not compile.
lint_boundaries() { compile "$build" ferry && "$python" tests/boundaries.py --build "$build"; }

lint_tidy() {
  sources '*.c' | xargs -0 "$python" tests/tidy.py "clang-tidy$llvm" "$build" "$tools-tidy"
}

linters=("$@")
(($#)) || linters=(format shell ruff mypy javascript boundaries tidy)
for linter in "${linters[@]}"; do
  declare -F "lint_$linter" >/dev/null || { echo "There is no linter named $linter." >&2; exit 2; }
done

step "Checking for linters"
configure
install_clang_tools
install_programs shellcheck
install_tools

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
declare -A processes
for linter in "${linters[@]}"; do
  # A background command ignores Ctrl-C unless it is told otherwise.
  (trap - INT && "lint_$linter" || exit) &>"$logs/$linter" &
  processes[$linter]=$!
done

failed=()
for linter in "${linters[@]}"; do
  step "Linting: $linter"
  wait "${processes[$linter]}" || failed+=("$linter")
  cat "$logs/$linter"
done
if ((${#failed[@]})); then
  echo "FAILED linters: ${failed[*]}" >&2
  exit 1
fi
step "The linters found nothing"
