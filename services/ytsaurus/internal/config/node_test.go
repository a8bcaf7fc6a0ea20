package config

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/internal/layout"
)

func TestNodeSettings(t *testing.T) {
	data := func(c layout.Cluster) any {
		spec := &c.Spec.DataNodes[0]
		return NewDataNode(c.Group(layout.DataNode, "", &spec.InstanceSpec), spec.NodeGroup)
	}
	tablet := func(c layout.Cluster) any {
		spec := &c.Spec.TabletNodes[0]
		return NewTabletNode(c.Group(layout.TabletNode, "", &spec.InstanceSpec), spec.NodeGroup)
	}
	execGroup := func(c layout.Cluster) layout.Group {
		return c.Group(layout.ExecNode, "", &c.Spec.ExecNodes[0].InstanceSpec)
	}
	exec := func(c layout.Cluster) any { return NewExecNode(execGroup(c), &c.Spec.ExecNodes[0]) }
	containerd := func(c layout.Cluster) any { return NewContainerd(CRIOf(execGroup(c), &c.Spec.ExecNodes[0])) }
	crio := func(c layout.Cluster) any { return NewCRIO(CRIOf(execGroup(c), &c.Spec.ExecNodes[0])) }

	const mounted = `volumeMounts: [{name: v, mountPath: /d}]`
	store := func(location, rest string) string {
		return `dataNodes: [{locations: [{locationType: ChunkStore, path: /d/s, ` + location + `}], ` + rest + `}]`
	}
	claim := func(resources string) string {
		return mounted + `, volumeClaimTemplates: [{metadata: {name: v}, spec: {resources: {` + resources + `}}}]`
	}
	jobs := func(group string) string { return `execNodes: [{` + group + `}]` }
	const slots = `locations: [{locationType: Slots, path: /d/s}], `
	const jobLogs = `locations: [{locationType: JobProxyLogs, path: /a}, {locationType: JobProxyLogs, path: /b}]`

	for name, tc := range map[string]struct {
		spec   string
		config func(layout.Cluster) any
		want   string
	}{
		"a store's quota is the limit, and its watermarks follow the request": {store(``, claim(`requests: {storage: 1000}, limits: {storage: 2000}`)), data,
			`{path="/d/s";"min_disk_space"=100;quota=2000;"high_watermark"=50;"low_watermark"=100;"disable_writes_watermark"=25;"trash_cleanup_watermark"=100;}`},
		"a store reserves at most 25 GiB":        {store(``, claim(`requests: {storage: 1Ti}`)), data, `"min_disk_space"=26843545600;"high_watermark"`},
		"a location's quota beats its claim":     {store(`quota: 500`, claim(`requests: {storage: 1000}`)), data, `"min_disk_space"=50;quota=500;`},
		"a given watermark beats the rule":       {store(`lowWatermark: 8, medium: ssd, maxTrashMilliseconds: 0`, claim(`requests: {storage: 1000}`)), data, `"min_disk_space"=8;"medium_name"=ssd;"high_watermark"=4;"low_watermark"=8;"disable_writes_watermark"=2;"trash_cleanup_watermark"=8;"max_trash_ttl"=0;`},
		"an emptyDir's size is both bounds":      {store(``, mounted+`, volumes: [{name: v, emptyDir: {sizeLimit: 300}}]`), data, `"min_disk_space"=30;quota=300;`},
		"an ephemeral volume counts as a claim":  {store(``, mounted+`, volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {resources: {limits: {storage: 70}}}}}}]`), data, `{path="/d/s";quota=70;}`},
		"a disk of unknown size gets no numbers": {store(``, mounted+`, volumes: [{name: v, hostPath: {path: /x}}]`), data, `[{path="/d/s";};]`},
		"the first mount that is a string prefix gives the size": {
			store(``, `volumeMounts: [{name: a, mountPath: /d}, {name: b, mountPath: /d/s}], volumes: [{name: b, emptyDir: {sizeLimit: 2}}, {name: a, emptyDir: {sizeLimit: 1}}]`), data, `quota=1;`},
		"an ephemeral cluster does not sync": {`{ephemeralCluster: true, ` + store(``, mounted) + `}`, data, `"io_config"={"enable_sync"=%false;}`},
		"capacity is the request, else the limit": {`dataNodes: [{tags: [t], rack: r, resources: {requests: {cpu: 500m, memory: 0}, limits: {cpu: 2, memory: 64}}}]`, data,
			`{"total_memory"=64;"total_cpu"=0.500000;"node_dedicated_cpu"=0.500000;};tags=[t;];rack=r;"skynet_http_port"=11012;`},
		"cores are rounded to single precision":     {`dataNodes: [{resources: {requests: {cpu: 100100m}}}]`, data, `"total_cpu"=100.099998;`},
		"no bundle controller, no tag from bundles": {`{tabletNodes: [{}], bundleController: {instanceCount: 0}}`, tablet, `"cellar_node"={"deduce_profiling_tag_from_bundle_name"=%false;}`},
		"a bundle controller leaves the default":    {`{tabletNodes: [{}], bundleController: {instanceCount: 1}}`, tablet, `11022;"caching_object_service"`},

		"jobs share a node that has no job resources": {jobs(`resources: {limits: {cpu: 2500m}}`), exec, `{"total_cpu"=2.500000;"node_dedicated_cpu"=0.000000;};"skynet_http_port"=11029;"job_resource_manager"={"resource_limits"={"user_slots"=12;}`},
		"job resources come on top": {jobs(`resources: {requests: {cpu: 1, memory: 10}}, jobResources: {limits: {cpu: 3, memory: 5}}`), exec,
			`{"total_memory"=15;"total_cpu"=4.000000;"node_dedicated_cpu"=1.000000;"memory_limits"={"user_jobs"={type=static;value=5;};};};"skynet_http_port"=11029;"job_resource_manager"={"resource_limits"={"user_slots"=15;}`},
		"a node with no resources has five slots": {jobs(``), exec, `{"node_dedicated_cpu"=0.000000;};"skynet_http_port"=11029;"job_resource_manager"={"resource_limits"={"user_slots"=5;}`},
		"slots can be given, even none":           {jobs(`jobEnvironment: {userSlots: 0}`), exec, `"job_controller"={"resource_limits"={"user_slots"=0;}`},
		"slots reserve at most 10 GiB":            {jobs(slots + claim(`requests: {storage: 1Ti}`)), exec, `"disk_quota"=1099511627776;"disk_usage_watermark"=10737418240;`},
		"slots of unknown size reserve nothing":   {jobs(slots + claim(`limits: {storage: 1Ti}`)), exec, `{path="/d/s";"disk_usage_watermark"=0;"enable_disk_quota"=%false;}`},
		"a cache takes the request":               {jobs(`locations: [{locationType: ChunkCache, path: /d/c, lowWatermark: 3}], ` + claim(`requests: {storage: 10}, limits: {storage: 20}`)), exec, `[{path="/d/c";"min_disk_space"=3;quota=10;};]`},

		"tmpfs needs privileges":               {jobs(`privileged: false`), exec, `{type=simple;"start_uid"=19500;};"enable_tmpfs"=%false;`},
		"Porto always has tmpfs":               {`{usePorto: true, ` + jobs(`privileged: false`) + `}`, exec, `{type=porto;"start_uid"=19500;};"enable_tmpfs"=%true;`},
		"isolated jobs get no private tmpfs":   {jobs(slots + mounted + `, jobEnvironment: {cri: {}}`), exec, `"enable_tmpfs"=%false;`},
		"isolated jobs get a propagated one":   {jobs(slots + `volumeMounts: [{name: v, mountPath: /d, mountPropagation: Bidirectional}], jobEnvironment: {cri: {}}`), exec, `"enable_tmpfs"=%true;`},
		"jobs in the node's container get any": {jobs(slots + mounted + `, jobEnvironment: {cri: {}, isolated: false, doNotSetUserId: false}`), exec, `"do_not_set_user_id"=%false;"enable_tmpfs"=%true;`},
		"the executor's names and the group's image": {jobs(`image: own, jobEnvironment: {cri: {criService: none, criNamespace: ns, baseCgroup: /g}}`), exec,
			`"image_endpoint"="unix:///config/cri.sock";namespace=ns;"base_cgroup"="/g";};"job_proxy_image"=own;`},
		"the image cache's settings": {jobs(`locations: [{locationType: ImageCache, path: /i, quota: 9}], jobEnvironment: {cri: {alwaysPullLatestImage: false, imagePullPeriodSeconds: 2, imageSizeEstimation: 3, imageCompressionRatioEstimation: 4}}`), exec,
			`{capacity=9;"always_pull_latest"=%false;pullPeriod=2000;"image_size_estimation"=3;"image_compression_ratio_estimation"=4.000000;}`},
		"unbound artifacts need the chunk cache": {jobs(`locations: [{locationType: ChunkCache, path: /c}], jobEnvironment: {cri: {}, useArtifactBinds: false}`), exec,
			`"job_proxy_bind_mounts"=[{"external_path"="/c";"internal_path"="/c";"read_only"=%true;};]`},
		"a named GPU provider beats the agent": {jobs(`gpuManager: {gpuInfoProvider: nvidia_smi}, jobEnvironment: {runtime: {metax: {}}}`), exec, `"gpu_manager"={"gpu_info_source"={type="nvidia_smi";};};"job_controller"`},
		"MetaX is another flavor":              {jobs(`jobEnvironment: {runtime: {metax: {}}}`), exec, `GpuAgent";};"gpu_flavor"=other;"use_gpu_info_provider_for_device_discovery"=%true;`},

		"job logs go beside the node's":       {jobs(jobLogs), exec, `{directory="/var/log/job-proxy";"sharding_key_length"=2;`},
		"a directory per job adds debug logs": {jobs(`jobProxyLogManager: {mode: per_job_directory}`), exec, `writers=[debug;];family="plain_text";};];"flush_period"=3000;};mode="per_job_directory";`},
		"a directory per job uses its locations": {jobs(jobLogs + `, jobProxyLogManager: {mode: per_job_directory, logsStoragePeriodMilliseconds: 7, directoryTraversalConcurrency: 1}`), exec,
			`{directory="/a";locations=[{path="/a";};{path="/b";};];"job_proxy_log_symlinks_path"="/var/log/job-proxy-logs";"sharding_key_length"=2;"logs_storage_period"=7;"directory_traversal_concurrency"=1;`},
		"the links' place can be given": {jobs(jobLogs + `, jobProxyLogManager: {mode: per_job_directory, jobProxyLogSymlinksPath: /l}`), exec, `"job_proxy_log_symlinks_path"="/l";`},
		"a group's own TLS reaches its jobs": {`{useIpv6: true, ` + jobs(`nativeTransport: {tlsSecret: {name: s}, tlsInsecure: true}`) + `}`, exec,
			`"supervisor_connection"={"encryption_mode"=optional;"verification_mode"=none;address="[::1]:9029";}`},
		"jobs are handed the CA": {`{caBundle: {name: ca}, ` + jobs(`nativeTransport: {tlsSecret: {name: s}}`) + `}`, exec,
			`"environment_variables"=[{name="YT_SECURE_VAULT_YT_BUS_CA_BUNDLE";"file_name"="/tls/ca_bundle/ca.crt";export=%false;};];`},

		"containerd with no image cache or metrics": {jobs(`jobEnvironment: {cri: {monitoringPort: 0}}`), containerd, `{grpc={address="/config/containerd.sock";gid=0;uid=0;};plugins=`},
		"containerd's registries":                   {jobs(`jobEnvironment: {cri: {registryConfigPath: /r}}`), containerd, `registry={"config_path"="/r";};"restrict_oom_score_adj"=%true;"sandbox_image"=#;};};root=#;`},
		"CRI-O prefers NVIDIA":                      {jobs(`jobEnvironment: {cri: {criService: crio}, runtime: {nvidia: {}}}`), crio, `"default_runtime"=nvidia;`},
		"CRI-O knows no MetaX":                      {jobs(`jobEnvironment: {cri: {criService: crio}, runtime: {metax: {}}}`), crio, `"default_runtime"=crun;`},
		"CRI-O's sandbox, with no metrics":          {jobs(`jobEnvironment: {cri: {criService: crio, sandboxImage: pause, monitoringPort: 0}}`), crio, `image={"pause_image"=pause;"signature_policy"="/config/crio/policy.json";};metrics={};runtime=`},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(squeezed(tc.config(editedCluster(tc.spec)))).To(ContainSubstring(tc.want))
		})
	}
}
