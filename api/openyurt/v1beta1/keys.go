package v1beta1

// Keys on nodes and pools.
const (
	// NodePoolLabel makes a node a member of the pool that it names.
	NodePoolLabel = "apps.openyurt.io/nodepool"
	// DesiredNodePoolLabel is copied to NodePoolLabel on a node that has none.
	DesiredNodePoolLabel = "apps.openyurt.io/desired-nodepool"
	// NodePoolTypeLabel holds a pool's type in lower case, for apps to select on.
	NodePoolTypeLabel = "nodepool.openyurt.io/type"
	// HostNetworkKey is a label on the members of a host-network pool, and the
	// annotation that stands for spec.hostNetwork on a v1alpha1 pool.
	HostNetworkKey = "nodepool.openyurt.io/hostnetwork"
	// PreviousAttributesAnnotation records, as JSON, what a pool last put on a node.
	PreviousAttributesAnnotation = "nodepool.openyurt.io/previous-attributes"
)

// Keys on the workloads that apps make.
const (
	// PoolNameLabel names the pool of a workload and of its pods.
	PoolNameLabel = "apps.openyurt.io/pool-name"
	// RevisionLabel names a ControllerRevision of the app.
	RevisionLabel = "apps.openyurt.io/controller-revision-hash"
	// SetLabel names the YurtAppSet of a workload or a revision.
	SetLabel = "apps.openyurt.io/ref-yurtappset"
	// NodePoolAnnotation names the pool of a workload.
	NodePoolAnnotation = "apps.openyurt.io/ref-nodepool"
)
