option() { yt clickhouse ctl set-option --alias ch_public "$1" "$2"; }

start_public_clique() {
  local memory='' part
  yt create scheduler_pool --attributes '{name=chyt;pool_tree=default}' --ignore-existing
  # This fails if the clique exists. If it fails for another reason, so does the next call.
  yt clickhouse ctl create ch_public || true
  for part in reader chunk_meta_cache compressed_cache clickhouse log_tailer; do memory+="$part=100000000;"; done
  option pool chyt
  option enable_geodata %false
  option instance_cpu 1
  option instance_count 1
  option instance_memory "{${memory}footprint=500000000;clickhouse_watermark=10;watchdog_oom_watermark=0;watchdog_oom_window_watermark=0}"
  grant //sys/access_control_object_namespaces/chyt/ch_public/principal everyone use
  yt clickhouse ctl start ch_public
}
