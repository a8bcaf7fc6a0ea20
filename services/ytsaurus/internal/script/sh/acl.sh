# allows ENTRY SUBJECT PERMISSION... reads one entry of an ACL, in JSON.
allows() {
  local entry=$1 word
  shift
  for word in allow "$@"; do
    [[ $entry == *"\"$word\""* ]] || return 1
  done
}

# grant PATH SUBJECT PERMISSION... appends an entry unless it is there: a server would
# take it twice.
grant() {
  local path=$1 subject=$2 acl entry
  shift 2
  acl=$(json "$path/@acl")
  while read -r -d '}' entry; do
    if allows "$entry" "$subject" "$@"; then return; fi
  done <<<"$acl"
  entry="action=allow;subjects=[$(yson_string "$subject")];permissions=[$(IFS=';' && echo "$*")]"
  yt set "$path/@acl/end" "{$entry;inheritance_mode=object_and_descendants}"
}
