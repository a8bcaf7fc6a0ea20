package config

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// squeezed returns a config's text without white space.
func squeezed(config any) string { return strings.Join(strings.Fields(yson.Marshal(config)), "") }

func editedCluster(spec string) layout.Cluster {
	return layout.Cluster{Ytsaurus: fixture.Edited(spec), Domain: "d"}
}

func TestSettings(t *testing.T) {
	bare := func(c layout.Cluster, kind ytv1.ComponentType) layout.Group {
		return c.Group(layout.Kind{Type: kind, Name: "x"}, "r", &ytv1.InstanceSpec{})
	}
	master := func(c layout.Cluster) any { return NewMaster(c.Primary()) }
	roles := func(c layout.Cluster) any { return CellDescriptors(c) }
	published := func(c layout.Cluster) any { return PublishedConnection(c) }
	client := func(c layout.Cluster) any { return NewClient(c) }
	scheduler := func(c layout.Cluster) any { return NewScheduler(bare(c, ytv1.ComponentScheduler)) }
	kafka := func(c layout.Cluster) any { return NewKafkaProxy(bare(c, ytv1.ComponentKafkaProxy)) }
	yql := func(c layout.Cluster) any {
		return NewYQLAgent(bare(c, ytv1.ComponentYQLAgent), c.Spec.YQLAgents.DQEngine)
	}
	proxy := func(c layout.Cluster) any {
		spec := &c.Spec.HTTPProxies[0]
		return NewHTTPProxy(c.Group(layout.HTTPProxy, spec.Role, &spec.InstanceSpec), spec)
	}
	rpc := func(c layout.Cluster) any {
		spec := &c.Spec.RPCProxies[0]
		return NewRPCProxy(c.Group(layout.Kind{}, spec.Role, &spec.InstanceSpec), spec)
	}
	const mutual = `caBundle: {name: ca}, nativeTransport: {tlsSecret: {name: s}, tlsClientSecret: {name: c}, tlsRequired: true, tlsPeerAlternativeHostName: alt}`
	const rpcKeys = `"cert_chain"={"file_name"="/tls/rpc_secret/tls.crt";};"private_key"={"file_name"="/tls/rpc_secret/tls.key";};`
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
		"a negative step is left out":     {`primaryMasters: {metricExporter: {gridStep: -1, shards: {s: {gridStep: -1}}}}`, master, `shards={s={};};};logging`},
		"a log's path is clean":           {`primaryMasters: {loggers: [{name: a//b, writerType: file, format: plain_text, compression: none}]}`, master, `"/var/log/master.a/b.log"`},
		"other alphabets are not escaped": {`primaryMasters: {metricExporter: {instanceTags: {dc: Köln}}}`, master, `dc="Köln"`},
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

		"neither address family is IPv4":     {`{}`, master, `"enable_ipv4"=%true;"enable_ipv6"=%false`},
		"IPv6 alone":                         {`{useIpv6: true, keepSocket: false, forceTcp: true}`, client, `"enable_ipv4"=%false;"enable_ipv6"=%true;"keep_socket"=%false;"force_tcp"=%true`},
		"no data nodes":                      {`{}`, master, `"default_table_replication_factor"=1;"default_file_replication_factor"=1;"default_journal_replication_factor"=1;`},
		"four data nodes":                    {`dataNodes: [{instanceCount: 4}]`, master, `"default_file_replication_factor"=3;"default_journal_replication_factor"=3;"default_journal_read_quorum"=2;"default_journal_write_quorum"=2`},
		"five data nodes":                    {`dataNodes: [{instanceCount: 5}]`, master, `"default_file_replication_factor"=3;"default_journal_replication_factor"=5;"default_journal_read_quorum"=3;"default_journal_write_quorum"=3`},
		"an ephemeral cluster does not sync": {`ephemeralCluster: true`, master, `"io_engine"={"enable_sync"=%false;}`},
		"a master on the host's network keeps its pod's name": {`hostNetwork: true`, master, `"localhost_name_override"="{K8S_POD_NAME}.masters.ns.svc.d"`},
		"a master with fixed hosts takes the node's name":     {`{hostNetwork: true, primaryMasters: {hostAddresses: [h]}}`, master, `retries=1000;};`},
		"masters stand in for absent caches":                  {`masterCaches: {instanceCount: 0}`, published, `"master_cache"={addresses=["ms-0.masters.ns.svc.d:9010";]`},
		"caches on fixed hosts":                               {`masterCaches: {instanceCount: 1, hostAddresses: [a], hostAddressesMasterCaches: [b]}`, published, `"master_cache"={addresses=["a:9018";]`},
		"caches in the deprecated field":                      {`masterCaches: {instanceCount: 1, hostAddressesMasterCaches: [b]}`, published, `"master_cache"={addresses=["b:9018";]`},
		"Cypress proxies are listed":                          {`cypressProxies: {instanceCount: 1}`, published, `"cypress_proxy"={addresses=["cyp-0.cypress-proxies.ns.svc.d:9031";]`},
		"disabled Cypress proxies are not":                    {`cypressProxies: {instanceCount: 1, disable: true}`, published, `"enable_master_cache_discovery"=%false;};}`},
		"no discovery servers":                                {`discovery: {instanceCount: 0}`, published, `"discovery_connection"={addresses=[];}`},
		"profiling by default":                                {`{clusterFeatures: {enableAnchorProfilingByDefault: true}, primaryMasters: {loggers: [{name: l}]}}`, master, `"enable_anchor_profiling"=%true`},
		"profiling by default skips the usual loggers":        {`clusterFeatures: {enableAnchorProfilingByDefault: true}`, master, `"flush_period"=3000;};`},
		"a logger declines profiling":                         {`{clusterFeatures: {enableAnchorProfilingByDefault: true}, primaryMasters: {loggers: [{name: l, enableAnchorProfiling: false}]}}`, master, `"flush_period"=3000;};`},
		"a structured logger":                                 {`primaryMasters: {structuredLoggers: [{name: s, category: C}]}`, master, `{"include_categories"=[C;];writers=[s;];family=structured;}`},
		"mutual TLS verifies clients": {`{` + mutual + `}`, master,
			`"/tls/bus_secret/tls.key";};ca={"file_name"="/tls/ca_bundle/ca.crt";};"verification_mode"=full;"peer_alternative_host_name"=alt;}`},
		"mutual TLS gives init jobs a certificate":  {`{` + mutual + `}`, client, `"cert_chain"={"file_name"="/tls/bus_client_secret/tls.crt";}`},
		"users' jobs find it in their vault":        {`{` + mutual + `}`, published, `"private_key"={"environment_variable"="YT_SECURE_VAULT_YT_BUS_CLIENT_PRIVATE_KEY";`},
		"Kafka proxies have no bus server":          {`{` + mutual + `}`, kafka, `"rpc_port"=0;"timestamp_provider"`},
		"Kafka proxies log at debug, last":          {`{}`, kafka, `writers=[debug;];family="plain_text";};];`},
		"an RPC proxy's one port has no native TLS": {`{rpcProxies: [{}], ` + mutual + `}`, rpc, `"rpc_port"=0;"timestamp_provider"`},
		"an RPC proxy's one port has its own TLS": {`{rpcProxies: [{transport: {tlsSecret: {name: s}}}], ` + mutual + `}`, rpc,
			`"bus_server"={"encryption_mode"=optional;` + rpcKeys + `};`},
		"an RPC proxy's public port": {`{clusterFeatures: {rpcProxyHavePublicAddress: true}, rpcProxies: [{transport: {tlsSecret: {name: s}, tlsRequired: true}}]}`, rpc,
			`"public_rpc_port"=9013;"public_bus_server"={"encryption_mode"=required;` + rpcKeys + `};`},
		"a public port without TLS":           {`{clusterFeatures: {rpcProxyHavePublicAddress: true}, rpcProxies: [{}]}`, rpc, `"public_bus_server"={};`},
		"clients are sent to the public port": {`clusterFeatures: {rpcProxyHavePublicAddress: true}`, client, `"default_rpc_proxy_address_type"="public_rpc"`},
		"memory is the request":               {`rpcProxies: [{resources: {requests: {memory: 1Ki}, limits: {memory: 2Ki}}}]`, rpc, `"memory_limits"={total=1024;}`},
		"or else the limit":                   {`rpcProxies: [{resources: {requests: {memory: "0"}, limits: {memory: 2Ki}}}]`, rpc, `"memory_limits"={total=2048;}`},
		"OAuth on RPC proxies": {`{rpcProxies: [{}], oauthService: {disableUserCreation: true}}`, rpc,
			`"oauth_token_authenticator"={"create_user_if_not_exists"=%false;};"require_authentication"=%true`},
		"no archive without tablet nodes": {`{}`, scheduler, `"operations_cleaner"={"enable_operation_archivation"=%false;}`},
		"an archive with them":            {`tabletNodes: [{}]`, scheduler, `"operations_cleaner"={};`},
		"a proxy's unusual port":          {`{yqlAgents: {}, httpProxies: [{httpPort: 81, httpsPort: 444}]}`, yql, `cluster="http-proxies.ns.svc.d:81"`},
		"a proxy's HTTPS address": {`{yqlAgents: {dqEngine: {}}, clusterFeatures: {httpProxyHaveHttpsAddress: true}, httpProxies: [{httpPort: 81}]}`, yql,
			`"yt_proxy"="https://http-proxies-lb.ns.svc.d";`},
		"DQ uploads at most ten copies": {`{yqlAgents: {dqEngine: {}}, dataNodes: [{instanceCount: 11}]}`, yql, `"upload_replication_factor"=10;`},
		"DQ's placement": {`yqlAgents: {dqEngine: {pool: p, poolTrees: [t], cpuLimit: 1500m, schedulingTagFilter: f}}`, yql,
			`user="yql_agent_exec";pool=p;"pool_trees"=[t;];"cpu_limit"=2;"scheduling_tag_filter"=f;}`},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(squeezed(tc.config(editedCluster(tc.spec)))).To(ContainSubstring(tc.want))
		})
	}
}

func TestJoinedPatchesKeepTheirValues(t *testing.T) {
	g := NewWithT(t)
	joined, err := JoinPatches(`{"//a"=[{value=1e-7}]}`, `{"//a"=[{value=1;value=0.1234567}]}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yson.Same(joined, `{"//a"=[{value=1e-7};{value=0.1234567}]}`)).To(BeTrue(), joined)
}

func TestOnlyMastersKnowAnUnregisteredCell(t *testing.T) {
	g := NewWithT(t)
	c := editedCluster(`secondaryMasters: [{cellTag: 2, instanceCount: 1}, {cellTag: 3, instanceCount: 1}, {cellTag: 4}]`)
	c.Status.UpdateStatus.MasterCellsMaintenance = []ytv1.MasterCellMaintenance{{CellTag: 2, Unregistered: true}, {CellTag: 3}}
	waiting, known := newMasterCell(c.Secondaries()[0]), newMasterCell(c.Secondaries()[1])

	g.Expect(PublishedConnection(c).SecondaryMasters).To(Equal([]masterCell{known}))
	master := NewMaster(c.Primary())
	g.Expect(master.SecondaryMasters).To(Equal([]masterCell{known, waiting}))
	g.Expect(master.ClusterConnection.SecondaryMasters).To(Equal(master.SecondaryMasters))
	g.Expect(MasterPatches(c.Secondaries()[0])).To(BeEmpty())
	g.Expect(MasterPatches(c.Secondaries()[1])[connectionPath][0].Path).To(Equal("/secondary_masters/0/cell_id"))
}
