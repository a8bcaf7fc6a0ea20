#!/bin/sh
# check-fluid-mount-ready.sh PATH[:PATH...] TYPE[:TYPE...] [SECONDS]
# Waits until each PATH has a file system of its TYPE, or any FUSE one, that answers.
if [ $# -lt 2 ]; then
  echo "usage: $0 PATH[:PATH...] TYPE[:TYPE...] [SECONDS]" >&2
  exit 2
fi
paths=$1: types=$2: left=${3-30}

mounted() {
  while read -r _ _ _ _ point rest; do
    case $point in *\\*) point=$(printf '%b' "$(printf '%s' "$point" | sed 's/\\/\\0/g')") ;; esac
    [ "$point" = "$1" ] || continue
    case ${rest#* - } in fuse* | "${2:-fuse}"*) [ -e "$1/." ] && return 0 ;; esac
  done </proc/self/mountinfo
  return 1
}

while [ -n "$paths" ]; do
  path=${paths%%:*} type=${types%%:*}
  paths=${paths#*:} types=${types#*:}
  until mounted "${path%/}" "$type"; do
    if [ "$left" -le 0 ]; then
      echo "no $type file system answers at $path" >&2
      exit 1
    fi
    left=$((left - 1))
    sleep 1
  done
done
