package validate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/shared/fields"
)

// Idle names each field that an object sets in vain. None is refused, since such manifests apply today.
func Idle(object client.Object) []string {
	var f Findings
	switch o := object.(type) {
	case *ytv1.Ytsaurus:
		f.idleInCluster(&o.Spec)
	case *ytv1.RemoteYtsaurus:
		f.idleInRemoteCluster(&o.Spec)
	case *ytv1.RemoteExecNodes:
		f.idleInExecNodes(specPath, &o.Spec.ExecNodesSpec)
		f.idleForJobs(&o.Spec.CommonSpec, o.Spec.ExecNodesSpec)
	}
	if r, ok := remoteGroupOf(object); ok {
		f.idleInGroup(r.group)
		f.idle(specPath, r.common, "on a remote group", "clusterMaintenance.assignMasterCellsRoles",
			"clusterFeatures.rpcProxyHavePublicAddress", "clusterFeatures.httpProxyHaveChytAddress", "clusterFeatures.httpProxyHaveHttpsAddress",
			"clusterFeatures.enableImageHeater")
		if r.kind != ytv1.ComponentExecNode {
			f.idleForJobs(r.common)
		}
		if r.kind != ytv1.ComponentExecNode && r.kind != ytv1.ComponentDataNode {
			f.idle(specPath, r.common, "on servers that store no chunks", "ephemeralCluster")
		}
	}
	return f.Warnings
}

// idle warns of those among some fields of part, which lies at path, that are set. A pattern
// is one of [fields.InUse]; one that ends in "=" counts even false and zero as set.
func (f *Findings) idle(path *field.Path, part any, when string, patterns ...string) {
	for _, name := range fields.InUse(part, patterns...) {
		f.warn(path.Child(name), "has no effect %s", when)
	}
}

const anywhere = "in any cluster; remove it"

func (f *Findings) idleInCluster(spec *ytv1.YtsaurusSpec) {
	groups := groupsOf(spec)
	for _, g := range groups {
		f.idleInGroup(g)
	}
	for i := range spec.ExecNodes {
		f.idleInExecNodes(specPath.Child("execNodes").Index(i), &spec.ExecNodes[i])
	}
	f.idleForJobs(&spec.CommonSpec, spec.ExecNodes...)
	f.idleInProxies(spec)
	if caches, path := spec.MasterCaches, specPath.Child("masterCaches"); caches != nil {
		f.idle(path, caches, anywhere, "cellTagMasterCaches")
		if len(caches.HostAddresses) == 0 {
			f.idle(path, caches, "without hostAddresses", "hostAddressesLabel")
		}
	}
	if spec.Timbertruck != nil && !slices.ContainsFunc(groups, group.delivers) {
		f.warn(specPath.Child("timbertruck"), "has no effect until a structured logger has enableDelivery")
	}
	if len(spec.TabletNodes) == 0 && slices.ContainsFunc(groups, group.delivers) {
		f.warn(specPath.Child("tabletNodes"), "is empty, so the log sidecars have no queues to deliver into")
	}
	if ui := spec.UI; ui != nil && ui.ServiceType == corev1.ServiceTypeClusterIP {
		f.idle(specPath.Child("ui"), ui, "with serviceType ClusterIP", "httpNodePort")
	}
	if s := spec.Strawberry; s != nil && s.ExternalProxy != nil && s.DefaultRouteFamily != nil && !slices.Contains(config.StrawberryFamilies(s), *s.DefaultRouteFamily) {
		f.warn(specPath.Child("strawberry", "defaultRouteFamily"), "has no effect beside externalProxy unless controllerFamilies has it; add %q there, or name one of those", *s.DefaultRouteFamily)
	}
	if spec.Bootstrap != nil && len(spec.TabletNodes) == 0 {
		f.warn(specPath.Child("bootstrap"), "has no effect without tabletNodes")
	}
	if spec.UIImage != "" && (spec.UI == nil || spec.UI.Image != nil) {
		f.warn(specPath.Child("uiImage"), "has no effect without ui, or beside its own image")
	}
}

func (f *Findings) idleInProxies(spec *ytv1.YtsaurusSpec) {
	for i, proxy := range spec.HTTPProxies {
		if proxy.CHYTProxy != nil && !ptr.Deref(spec.ClusterFeatures, ytv1.ClusterFeatures{}).HTTPProxyHaveCHYTAddress {
			f.warn(specPath.Child("httpProxies").Index(i).Child("chytProxy"), "has no effect without spec.clusterFeatures.httpProxyHaveChytAddress")
		}
	}
	for i, proxy := range spec.RPCProxies {
		path := specPath.Child("rpcProxies").Index(i)
		f.idle(path.Child("transport"), &proxy.Transport, "on the proxies' port for clients", "tlsClientSecret", "tlsInsecure", "tlsPeerAlternativeHostName")
		if proxy.ServiceType == nil && proxy.NodePort != nil {
			f.warn(path.Child("nodePort"), "has no effect without serviceType")
		}
	}
	for i, proxy := range spec.TCPProxies {
		if proxy.ServiceType == nil {
			f.idle(specPath.Child("tcpProxies").Index(i), &proxy, "without serviceType", "minPort=32000", "portCount=20")
		}
	}
}

func (f *Findings) idleInGroup(g group) {
	for i, claim := range g.spec.VolumeClaimTemplates {
		f.idle(g.path.Child("volumeClaimTemplates").Index(i), &claim, "on a template, which always makes a plain claim", "apiVersion=v1", "kind=PersistentVolumeClaim")
	}
	for i, location := range g.spec.Locations {
		unread := []string{"medium=default", "lowWatermark", "quota", "maxTrashMilliseconds"}
		switch kind := location.LocationType; {
		case g.kind == ytv1.ComponentDataNode && kind == ytv1.LocationChunkStore:
			unread = nil
		case g.kind == ytv1.ComponentExecNode && (kind == ytv1.LocationChunkCache || kind == ytv1.LocationSlots):
			unread = []string{"maxTrashMilliseconds"}
		case g.kind == ytv1.ComponentExecNode && kind == ytv1.LocationImageCache:
			unread = []string{"medium=default", "lowWatermark", "maxTrashMilliseconds"}
		}
		f.idle(g.path.Child("locations").Index(i), &location, "on this type of location in this group", unread...)
	}
}

// idleForJobs checks the settings that only exec nodes read.
func (f *Findings) idleForJobs(common *ytv1.CommonSpec, groups ...ytv1.ExecNodesSpec) {
	withCRI := 0
	for _, g := range groups {
		if g.JobEnvironment != nil && g.JobEnvironment.CRI != nil {
			withCRI++
		}
	}
	if common.JobImage != nil && withCRI == 0 {
		f.warn(specPath.Child("jobImage"), "has no effect without exec nodes that have a CRI job environment")
	}
	if common.UsePorto && withCRI == len(groups) {
		f.warn(specPath.Child("usePorto"), "has no effect without exec nodes that have no CRI job environment")
	}
}

func (f *Findings) idleInExecNodes(path *field.Path, spec *ytv1.ExecNodesSpec) {
	f.idle(path, spec, "on a job proxy's log", "jobProxyLoggers[].enableAnchorProfiling=")
	g := execGroup(path, spec)
	if logs := spec.JobProxyLogManager; logs != nil && (logs.Mode != ytv1.JobProxyLogPerJobDirectory || !g.has(ytv1.LocationJobProxyLogs)) {
		f.idle(path.Child("jobProxyLogManager"), logs, "without mode per_job_directory and a JobProxyLogs location", "jobProxyLogSymlinksPath")
	}
	environment, path := spec.JobEnvironment, path.Child("jobEnvironment")
	if environment == nil {
		return
	}
	cri := environment.CRI
	if cri == nil {
		f.idle(path, environment, "without cri", "isolated=", "useArtifactBinds=", "doNotSetUserId=")
		return
	}
	path = path.Child("cri")
	if !g.has(ytv1.LocationImageCache) {
		f.idle(path, cri, "without an ImageCache location", "imageSizeEstimation", "imageCompressionRatioEstimation", "alwaysPullLatestImage", "imagePullPeriodSeconds")
	}
	if ptr.Deref(cri.CRIService, ytv1.CRIServiceContainerd) != ytv1.CRIServiceContainerd {
		f.idle(path, cri, "without containerd", "registryConfigPath")
	}
	if !ptr.Deref(environment.Isolated, true) {
		f.idle(path, cri, "unless jobs are isolated", "entrypointWrapper")
	}
}

func (f *Findings) idleInRemoteCluster(spec *ytv1.RemoteYtsaurusSpec) {
	f.idle(specPath, spec, anywhere, "cellTagMasterCaches")
	if spec.PrimaryMaster != nil {
		f.idle(specPath, spec, "beside primaryMaster", "hostAddresses")
	}
	if spec.MasterCaches != nil {
		f.idle(specPath, spec, "beside masterCaches", "hostAddressesMasterCaches")
	}
}
