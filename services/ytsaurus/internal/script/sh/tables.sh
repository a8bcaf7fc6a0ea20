# upgrade_archive PROXY
upgrade_archive() {
  local tool=$root/usr/bin/init_operations_archive
  [[ -f $tool ]] || tool=$root/usr/bin/init_operation_archive
  "$tool" --force --latest --proxy "$1"
  exists //sys/cluster_nodes/@config || yt set //sys/cluster_nodes/@config '{"%true"={job_agent={enable_job_reporter=%true}}}'
}

# installed TOOL
installed() {
  [[ -f $1 ]] && return
  echo "this image has no $1, so there are no tables to make"
  return 1
}

# upgrade_query_tracker PROXY
upgrade_query_tracker() {
  local tool=$root/usr/bin/init_query_tracker_state
  if installed "$tool"; then "$tool" --force --latest --proxy "$1"; fi
}

# upgrade_queue_agent PROXY. The tool's flags changed within 24.1, and each version refuses the other's.
upgrade_queue_agent() {
  local tool=$root/usr/bin/init_queue_agent_state
  installed "$tool" || return 0
  "$tool" --latest --proxy "$1" ||
    "$tool" --create-registration-table --create-replicated-table-mapping-table --recursive --ignore-existing --proxy "$1"
}
