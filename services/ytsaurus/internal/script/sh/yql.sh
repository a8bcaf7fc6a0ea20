channel=//sys/@cluster_connection/yql_agent/stages/production/channel

keep_balancing() { yt set "$channel/disable_balancing_on_single_address" %false; }

# announce_agents CLUSTER ADDRESSES keeps what users have added to the agents' connection.
announce_agents() {
  yt create document //sys/yql_agent/config --attributes '{value={}}' --recursive --ignore-existing
  exists "$channel" || yt set //sys/@cluster_connection/yql_agent '{stages={production={channel={}}}}'
  yt set "$channel/addresses" "$2"
  keep_balancing
  republish "$1"
}

# permit PATH USER PERMISSION... grants these unless the user has them all, by whatever entry.
permit() {
  local permission
  for permission in "${@:3}"; do
    if ! permitted "$2" "$permission" "$1"; then
      grant "$@"
      return
    fi
  done
}

# prepare_dq USER TOKEN
prepare_dq() {
  make_user "$1" "$2"
  yt create map_node //sys/yql_agent/dq --recursive --ignore-existing
  permit //sys/yql_agent/dq "$1" create read remove write
  permit //sys/accounts/sys "$1" use
}
