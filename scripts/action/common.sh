# shellcheck shell=bash
# What the steps of action.yml share. They keep to bash 3.2, which is that of macOS.
set -euo pipefail
PATH="$RUNNER_TEMP/phi-bin:$PATH"

fail() {
  printf 'error: %s\n' "$1" >&2
  exit 2
}

# With a delimiter that no value can guess, so that no value can set another output.
output() {
  local delimiter
  delimiter=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  printf '%s<<%s\n%s\n%s\n' "$1" "$delimiter" "$2" "$delimiter" >>"$GITHUB_OUTPUT"
}

# Prints what the jq filter finds in the event that started the workflow, or nothing.
event() {
  jq -r "($1) // empty" "$GITHUB_EVENT_PATH"
}

# The same for the pull request that the event is about.
pull() {
  jq -r "($1) // empty" "$ACTION_FOLDER.pull"
}
