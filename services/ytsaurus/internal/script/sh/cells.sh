multicell=//sys/@config/multicell_manager

# The lock exists from a cluster's birth until its first set-up ends.
provisioning() { exists //sys/@provision_lock; }

read_only() {
  local answer
  exists //sys/@hydra_read_only || return 1
  answer=$(json //sys/@hydra_read_only) || fail "cannot tell whether the masters are read-only"
  [[ $answer == true ]]
}

# cells_registered TAGS, which are in rising order with commas between.
cells_registered() {
  local tags
  tags=$(json //sys/@registered_master_cell_tags) || return 1
  [[ $(tr -d '[]' <<<"$tags" | tr , '\n' | sort -n | paste -sd, -) == "$1" ]]
}

await_cells() { await "secondary cells [$1] to register" cells_registered "$1"; }

# assign_roles DESCRIPTORS
assign_roles() {
  local propagating
  provisioning || fail "roles can be assigned only under //sys/@provision_lock"
  propagating=$(json //sys/@dynamically_propagated_masters_cell_tags)
  [[ $propagating == '[]' ]] || fail "cells $propagating are still being propagated; restart the masters first"
  yt set "$multicell/cell_descriptors" "$1"
  yt set "$multicell/remove_secondary_cell_default_roles" %true
}

# publish_cell ID PLACE ENTRY adds a cell to the cluster connection, unless it is there.
publish_cell() {
  local list=//sys/@cluster_connection/secondary_masters listed
  exists "$list" || yt set "$list" '[]'
  listed=$(json "$list")
  [[ $listed == *"\"$1\""* ]] || yt set "$list/$2" "$3"
}

enter_read_only() {
  yt execute build_master_snapshots '{set_read_only=%true;wait_for_snapshot_completion=%true;retry=%true}'
}

# 23.1 lacks the command, and there a restart ends read-only mode. So a call that keeps
# failing is forgiven if the masters take writes.
exit_read_only() {
  for _ in 1 2 3; do
    if yt execute master_exit_read_only '{}'; then return; fi
    sleep "${YT_POLL_SECONDS:-1}"
  done
  if read_only; then fail "the masters are still read-only"; fi
}

# log_peers DIRECTORY prints what each master there knows of its cell, for whoever has to
# find out why a snapshot hangs.
log_peers() {
  local peer part
  yt list "$1" | while read -r peer; do
    for part in election_manager hydra; do
      echo "$peer $part:"
      yt get "$1/$peer/orchid/monitoring/$part" || true
    done
  done || true
}

# log_masters SECONDARY_TAG...
log_masters() {
  local tag
  log_peers //sys/primary_masters
  for tag; do log_peers "//sys/secondary_masters/$tag"; done
}

# initialize_cells TAGS DESCRIPTORS
initialize_cells() {
  if ! provisioning; then
    echo "these masters were initialized before"
    return
  fi
  # An earlier try that got as far as read-only has made its writes, and no more would be taken.
  if ! read_only; then
    await_cells "$1"
    assign_roles "$2"
  fi
  enter_read_only
}

refresh_chunks() {
  yt set //sys/@config/chunk_manager/enable_chunk_refresh "$1"
  yt set //sys/@config/chunk_manager/enable_chunk_requisition_update "$1"
}

begin_cell_change() {
  yt set //sys/@provision_lock %true
  refresh_chunks %false
  yt set "$multicell/testing/allow_master_cell_with_empty_role" %true
  yt set "$multicell/remove_secondary_cell_default_roles" %true
}

end_provisioning() { yt remove //sys/@provision_lock --force; }
