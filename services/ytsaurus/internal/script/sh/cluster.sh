# schema_acl TYPE PERMISSIONS gives these to users, and all to admins.
schema_acl() {
  yt set "//sys/schemas/$1/@acl" \
    "[{action=allow;subjects=[users];permissions=[$2]};{action=allow;subjects=[admins];permissions=[read;write;administer;create;remove]}]"
}

set_schema_acls() {
  local type
  for type in tablet_cell tablet_action tablet_cell_bundle user group rack data_center cluster_node \
    access_control_object_namespace access_control_object_namespace_map; do
    schema_acl "$type" read
  done
  for type in account scheduler_pool scheduler_pool_tree access_control_object; do
    schema_acl "$type" 'read;create'
  done
  schema_acl account_resource_usage_lease 'read;write;create'
  # Newer servers call the type domestic_medium.
  schema_acl medium read || schema_acl domestic_medium 'read;create'
}

# provision NAME CONNECTION overwrites, so it must never reach a cluster in use.
provision() {
  provisioning || return 0
  set_schema_acls
  yt set //sys/@cluster_connection "$2"
  yt set //sys/@cluster_name "$(yson_string "$1")"
}

make_defaults() {
  exists //sys/pool_trees/default || yt create scheduler_pool_tree --attributes '{name=default;config={nodes_filter=""}}'
  exists //sys/pool_trees/@default_tree || yt set //sys/pool_trees/@default_tree default
  exists //sys/pools || yt link //sys/pool_trees/default //sys/pools
  exists //sys/pool_trees/default/research || yt create scheduler_pool --attributes '{name=research;pool_tree=default}'
  exists //home || yt create map_node //home
}

# make_medium NAME
make_medium() {
  local step attributes quota
  step=$(path_step "$1")
  attributes="{name=$(yson_string "$1")}"
  quota=//sys/accounts/sys/@resource_limits/disk_space_per_medium/$step
  exists "//sys/media/$step" || yt create domestic_medium --attributes "$attributes" || yt create medium --attributes "$attributes"
  # A new medium may be listed with a limit of zero.
  if ! exists "$quota" || [[ $(json "$quota") == 0 ]]; then yt set "$quota" 1073741824; fi
}
