module quintet.dev/tools/etcd

go 1.26.0

require go.etcd.io/etcd/server/v3 v3.7.4

tool go.etcd.io/etcd/server/v3
