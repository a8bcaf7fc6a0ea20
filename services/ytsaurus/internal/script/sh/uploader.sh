# prepare_uploader USER TOKEN. Each effect has its own test, so a run that stopped midway is finished.
prepare_uploader() {
  make_user "$1" "$2"
  yt create map_node //sys/admin/snapshots --recursive --ignore-existing
  grant //sys/admin/snapshots "$1" read write remove create
  grant //sys/accounts/sys "$1" use
}
