#!/bin/sh
# check-mount.sh FOLDER TYPE [SUBPATH [SECONDS]]
# Waits until a file system is mounted in FOLDER, answers, and has SUBPATH. TYPE is for
# the message only, since a profile may call its file system anything.
folder=${1%/} sub=${3-} left=${4-30}
while :; do
  why="no $2 file system is mounted in $folder"
  while read -r _ _ _ _ point _; do
    case $point in *\\*) point=$(printf '%b' "$(printf '%s' "$point" | sed 's/\\/\\0/g')") ;; esac
    case $point in "$folder"/*)
      [ -e "$point/$sub" ] && exit 0
      why="$point/$sub does not exist, or its file system does not answer" ;;
    esac
  done </proc/self/mountinfo
  [ "$left" -gt 0 ] || break
  left=$((left - 1))
  sleep 1
done
echo "$why" >&2
exit 1
