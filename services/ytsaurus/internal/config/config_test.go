package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

func proxyConfig(c layout.Cluster, spec *ytv1.HTTPProxiesSpec) HTTPProxy {
	return NewHTTPProxy(c.Group(layout.Kind{Name: "http-proxy", RPCPort: 9016, MonitoringPort: 10016}, spec.Role, &spec.InstanceSpec), spec)
}

func TestCorpusConfigs(t *testing.T) {
	checked := 0
	for _, file := range append(fixture.Corpus(t, "configs/*/test.canondata"), fixture.Corpus(t, "configs/*/*/test.canondata")...) {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		golden, folder := string(content), filepath.Dir(file)
		input := filepath.Join(folder, "ytsaurus.yaml")
		if _, err := os.Stat(input); err != nil {
			input = filepath.Join(folder, "..", "ytsaurus.yaml")
		}
		c := layout.Cluster{Ytsaurus: fixture.Read[ytv1.Ytsaurus](t, input), Domain: "fake.zone"}

		// A golden's own keys tell which config it is.
		var ours any
		switch has := func(key string) bool { return strings.Contains(golden, "\n    "+key) }; {
		case has(`"use_new_hydra"`):
			ours = NewMaster(c.Primary())
		case has(`"rpc_port"=9020`):
			ours = NewDiscovery(c.Discovery())
		case has(`"rpc_port"=9016`):
			if len(c.Spec.HTTPProxies) > 0 {
				ours = proxyConfig(c, &c.Spec.HTTPProxies[0])
			} else {
				ours = proxyConfig(c, fixture.Read[ytv1.HTTPProxiesSpec](t, filepath.Join(folder, "http-proxy.yaml")))
			}
		case filepath.Base(folder) == "ClusterConnection":
			ours = PublishedConnection(c)
		case filepath.Base(folder) == "NativeClientConfig":
			ours = NewClient(c)
		default:
			continue
		}
		checked++
		if diff := cmp.Diff(golden, yson.Marshal(ours)); diff != "" {
			t.Errorf("%s (-golden +ours):\n%s", folder, diff)
		}
	}
	t.Logf("%d configs compared", checked)
	NewWithT(t).Expect(checked).To(BeNumerically(">=", 18))
}

// These are the settings that no golden shows.
func TestSettings(t *testing.T) {
	master := func(c layout.Cluster) any { return NewMaster(c.Primary()) }
	proxy := func(c layout.Cluster) any { return proxyConfig(c, &c.Spec.HTTPProxies[0]) }
	roles := func(c layout.Cluster) any { return CellDescriptors(c) }
	for name, tc := range map[string]struct {
		spec   string
		config func(layout.Cluster) any
		want   string
	}{
		"the cell's id follows its tag": {`primaryMasters: {cellTag: 4660}`, master, `"cell_id"="65726e65-ad6b7562-12340259-79747361"`},
		"both address families":         {`{useIpv4: true, useIpv6: true}`, master, `"enable_ipv4"=%true;"enable_ipv6"=%true`},
		"changelogs to keep":            {`primaryMasters: {maxChangelogCountToKeep: 3}`, master, `"max_changelog_count_to_keep"=3`},
		"two data nodes":                {`dataNodes: [{instanceCount: 1}, {instanceCount: 1}]`, master, `"default_journal_replication_factor"=2;"default_journal_read_quorum"=2`},
		"tracing": {`tracing: {collectorAddress: "j:1", maxMemory: 1Ki, processTags: {a: b}}`, master,
			`jaeger={"collector_channel_config"={address="j:1";};"service_name"="yt-master";"max_memory"=1024;"process_tags"={a=b;};}`},
		"metrics": {`primaryMasters: {metricExporter: {host: h, instanceTags: {a: b}, gridStep: 5, shards: {s: {filter: [f], gridStep: 6}}}}`, master,
			`{host=h;"instance_tags"={a=b;pod="{K8S_POD_NAME}";};shards={s={filter=[f;];"grid_step"=6;};};"grid_step"=5;}`},
		"a rotated log": {`primaryMasters: {loggers: [{name: l, writerType: file, format: yson, compression: gzip, useTimestampSuffix: true, rotationPolicy: {maxSegmentCountToKeep: 2}}]}`, master,
			`"/var/log/master.l.log.yson.gzip";format=yson;"compression_method"=gzip;"enable_compression"=%true;"use_timestamp_suffix"=%true;"enable_system_messages"=%true;"rotation_policy"={"max_segment_count_to_keep"=2;}`},
		"a logger's own profiling": {`primaryMasters: {loggers: [{name: l, enableAnchorProfiling: true, categoriesFilter: {type: include, values: [A]}}]}`, master,
			`{"include_categories"=[A;];writers=[l;];family="plain_text";};];"flush_period"=3000;"enable_anchor_profiling"=%true`},
		"optional TLS": {`nativeTransport: {tlsSecret: {name: s}, tlsInsecure: true}`, master, `"bus_client"={"encryption_mode"=optional;"verification_mode"=none;}`},
		"a group's TLS replaces the cluster's": {`{nativeTransport: {tlsSecret: {name: s}, tlsInsecure: true}, primaryMasters: {nativeTransport: {tlsSecret: {name: t}}}}`, master,
			`"bus_client"={"encryption_mode"=required;ca={"file_name"="/etc/ssl/certs/ca-certificates.crt";};"verification_mode"=full;}`},
		"OAuth's error field": {`oauthService: {userInfoHandler: {loginField: l, errorField: e}}`, proxy, `"user_info_login_field"=l;"user_info_error_field"=e`},
		"ClickHouse over HTTPS has its own port": {`{clusterFeatures: {httpProxyHaveChytAddress: true}, httpProxies: [{transport: {httpsSecret: {name: s}}, chytProxy: {httpPort: 1, httpsPort: 2}}]}`, proxy,
			`"chyt_http_server"={port=1;};"chyt_https_server"={port=2;`},
		"a quote stays in its string":   {`oauthService: {host: 'a";b=1'}`, proxy, `host="a\";b=1";port`},
		"a secondary has default roles": {`secondaryMasters: [{cellTag: 2, instanceCount: 1}, {cellTag: 3}]`, roles, `{"2"={roles=["cypress_node_host";"chunk_host";];};}`},
		"an empty list is no roles":     {`primaryMasters: {roles: []}`, roles, `{"1"={roles=[];};}`},
	} {
		t.Run(name, func(t *testing.T) {
			text := yson.Marshal(tc.config(layout.Cluster{Ytsaurus: fixture.Edited(tc.spec), Domain: "d"}))
			NewWithT(t).Expect(strings.Join(strings.Fields(text), "")).To(ContainSubstring(tc.want))
		})
	}
}
