# shellcheck shell=bash
# Source this to move to the project's root and put the tools that scripts/setup installed on PATH.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || return
PATH=$PWD/.tools/venv/bin:$PWD/.tools/bin:$PATH

# Runs a command and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    echo "$output" >&2
    return 1
}
