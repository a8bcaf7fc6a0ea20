#!/bin/bash
# Tracing would print secrets, and a failed job's last lines end up in its status.
set +x -euo pipefail
shopt -s inherit_errexit

# Tests put their own programs under another root.
root=${JOB_ROOT:-}

yt() { "$root/usr/bin/yt" "$@"; }

fail() {
  echo "$1" >&2
  exit 1
}

# exists PATH. A failed call ends the job: it must not pass for "no".
exists() {
  local answer
  answer=$(yt exists "$1") || fail "cannot tell whether $1 exists"
  [[ $answer == true ]]
}

# json PATH prints a value with no white space.
json() { yt get "$1" --format json | tr -d ' \n'; }

# await WHAT COMMAND... repeats a test until it passes, or the job's deadline does.
await() {
  local what=$1
  shift
  until "$@"; do
    echo "waiting for $what"
    sleep "${YT_POLL_SECONDS:-1}"
  done
}

# escape CHARACTERS TEXT puts a backslash before each of these characters.
escape() {
  local i character
  for ((i = 0; i < ${#2}; i++)); do
    character=${2:i:1}
    if [[ $1 == *"$character"* ]]; then printf '%s' \\; fi
    printf '%s' "$character"
  done
}
yson_string() { printf '"%s"' "$(escape \\\" "$1")"; }
path_step() { escape '\/@&*[{' "$1"; }

# republish NAME copies the cluster connection into the directory of clusters.
republish() {
  local connection
  connection=$(yt get //sys/@cluster_connection)
  yt set "//sys/clusters/$(path_step "$1")" <<<"$connection"
}
