# shellcheck shell=bash
# Source this to move to the project's root and put the tools that scripts/setup installed on PATH.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || return
PATH=$PWD/.tools/venv/bin:$PWD/.tools/bin:$PATH
