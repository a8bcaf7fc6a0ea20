package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ytsaurus is one YTsaurus cluster. A namespace holds at most one.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=ytsaurus,singular=ytsaurus,shortName=yt,categories=ytsaurus-all;yt-all
// +kubebuilder:printcolumn:name="ClusterState",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="UpdateState",type=string,JSONPath=`.status.updateStatus.state`
// +kubebuilder:printcolumn:name="UpdatingComponents",type=string,JSONPath=`.status.updateStatus.updatingComponentsSummary`
// +kubebuilder:printcolumn:name="BlockedComponents",type=string,JSONPath=`.status.updateStatus.blockedComponentsSummary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Ytsaurus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   YtsaurusSpec   `json:"spec,omitempty"`
	Status YtsaurusStatus `json:"status,omitzero"`
}

// GetConditions returns the status's conditions.
func (o *Ytsaurus) GetConditions() []metav1.Condition { return o.Status.Conditions }

// SetConditions replaces the status's conditions.
func (o *Ytsaurus) SetConditions(conditions []metav1.Condition) { o.Status.Conditions = conditions }

// YtsaurusList is a list of Ytsaurus objects.
//
// +kubebuilder:object:root=true
type YtsaurusList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Ytsaurus `json:"items"`
}

// YtsaurusSpec lists a cluster's components and what they share.
type YtsaurusSpec struct {
	CommonSpec `json:",inline"`

	PodSpec `json:",inline"`

	// IsManaged set to false stops all work on the cluster, its status included.
	// +kubebuilder:default=true
	IsManaged *bool `json:"isManaged,omitempty"`
	// RequiresOperatorVersion is a semantic version range that the operator must lie in.
	RequiresOperatorVersion string `json:"requiresOperatorVersion,omitempty"`
	// AdminCredentials names a Secret with the first administrator's login, password and token.
	AdminCredentials *corev1.LocalObjectReference `json:"adminCredentials,omitempty"`
	// OAuthService lets proxies accept users of an OAuth provider.
	OAuthService *OAuthService `json:"oauthService,omitempty"`
	// UpdatePlan says which components may be updated, and how. An empty plan allows none.
	UpdatePlan []UpdatePlanEntry `json:"updatePlan,omitempty"`
	// Bootstrap is applied once, to a new cluster.
	Bootstrap *Bootstrap `json:"bootstrap,omitempty"`
	// UIImage is the web interface's image, unless ui.image is set.
	UIImage string `json:"uiImage,omitempty"`
	// Discovery runs the discovery servers.
	Discovery InstanceSpec `json:"discovery,omitzero"`
	// PrimaryMasters runs the primary master cell.
	PrimaryMasters MastersSpec `json:"primaryMasters,omitzero"`
	// SecondaryMasters runs further master cells.
	// +kubebuilder:validation:MaxItems=48
	SecondaryMasters []MastersSpec `json:"secondaryMasters,omitempty"`
	// MasterCaches runs caches in front of the masters.
	MasterCaches *MasterCachesSpec `json:"masterCaches,omitempty"`
	// HTTPProxies runs the HTTP API, one group per role.
	// +kubebuilder:validation:MinItems=1
	HTTPProxies []HTTPProxiesSpec `json:"httpProxies,omitempty"`
	// RPCProxies runs the RPC API, one group per role.
	RPCProxies []RPCProxiesSpec `json:"rpcProxies,omitempty"`
	// TCPProxies forwards ports into jobs, one group per role.
	TCPProxies []TCPProxiesSpec `json:"tcpProxies,omitempty"`
	// KafkaProxies serves queues over Kafka's protocol, one group per role.
	KafkaProxies []KafkaProxiesSpec `json:"kafkaProxies,omitempty"`
	// CypressProxies runs the Cypress proxies.
	CypressProxies *CypressProxiesSpec `json:"cypressProxies,omitempty"`
	// DataNodes stores chunks.
	// +kubebuilder:validation:MinItems=1
	DataNodes []DataNodesSpec `json:"dataNodes,omitempty"`
	// ExecNodes runs jobs.
	ExecNodes []ExecNodesSpec `json:"execNodes,omitempty"`
	// TabletNodes serves dynamic tables.
	TabletNodes []TabletNodesSpec `json:"tabletNodes,omitempty"`
	// Schedulers shares the exec nodes among operations.
	Schedulers *InstanceSpec `json:"schedulers,omitempty"`
	// ControllerAgents splits operations into jobs.
	ControllerAgents *InstanceSpec `json:"controllerAgents,omitempty"`
	// QueryTrackers runs and records queries.
	QueryTrackers *InstanceSpec `json:"queryTrackers,omitempty"`
	// QueueAgents trims and exports queues.
	QueueAgents *InstanceSpec `json:"queueAgents,omitempty"`
	// YQLAgents runs YQL queries.
	YQLAgents *YQLAgentsSpec `json:"yqlAgents,omitempty"`
	// BundleController assigns tablet nodes to bundles.
	BundleController *InstanceSpec `json:"bundleController,omitempty"`
	// TabletBalancers spreads tablets over cells.
	TabletBalancers *InstanceSpec `json:"tabletBalancers,omitempty"`
	// Strawberry runs the controller of CHYT cliques and notebooks.
	Strawberry *StrawberrySpec `json:"strawberry,omitempty"`
	// UI runs the web interface.
	UI *UISpec `json:"ui,omitempty"`
	// Spyt is refused: create a Spyt object instead.
	Spyt *DeprecatedSpytSpec `json:"spyt,omitempty"`
}

// Bootstrap is what a new cluster starts with.
type Bootstrap struct {
	// TabletCellBundles sets up the built-in bundles.
	TabletCellBundles *BundlesBootstrap `json:"tabletCellBundles,omitempty"`
}

// BundlesBootstrap sets up the two built-in tablet cell bundles.
type BundlesBootstrap struct {
	// Sys is the bundle of system tables.
	Sys *BundleBootstrap `json:"sys,omitempty"`
	// Default is the bundle of users' tables.
	Default *BundleBootstrap `json:"default,omitempty"`
}

// BundleBootstrap sets up one tablet cell bundle.
type BundleBootstrap struct {
	// SnapshotMedium stores the cells' snapshots.
	SnapshotMedium *string `json:"snapshotMedium,omitempty"`
	// ChangelogMedium stores the cells' changelogs.
	ChangelogMedium *string `json:"changelogMedium,omitempty"`
	// TabletCellCount is how many cells to create.
	// +kubebuilder:default=1
	TabletCellCount *int `json:"tabletCellCount,omitempty"`
	// NodeTagFilter picks the bundle's nodes.
	NodeTagFilter *string `json:"nodeTagFilter,omitempty"`
}

// OAuthService is an OAuth provider that vouches for users.
type OAuthService struct {
	// Host is the provider's host name.
	// +kubebuilder:validation:MinLength=1
	Host string `json:"host,omitempty"`
	// Port is the provider's port.
	// +kubebuilder:default=80
	Port int `json:"port,omitempty"`
	// Secure reaches the provider over HTTPS.
	// +kubebuilder:default=false
	Secure bool `json:"secure,omitempty"`
	// UserInfoHandler says how to learn a token's login.
	UserInfoHandler OAuthUserInfoHandler `json:"userInfoHandler,omitzero"`
	// DisableUserCreation refuses logins that have no user yet.
	DisableUserCreation *bool `json:"disableUserCreation,omitempty"`
}

// OAuthUserInfoHandler describes the provider's user info endpoint.
type OAuthUserInfoHandler struct {
	// Endpoint is the path to ask.
	// +kubebuilder:default="user/info"
	Endpoint string `json:"endpoint,omitempty"`
	// LoginField is the reply's field that holds the login.
	// +kubebuilder:default=nickname
	LoginField string `json:"loginField,omitempty"`
	// ErrorField is the reply's field that holds an error.
	ErrorField *string `json:"errorField,omitempty"`
	// LoginTransformations rewrite the login, in order.
	LoginTransformations []LoginTransformation `json:"loginTransformations,omitempty"`
}

// LoginTransformation rewrites a login.
type LoginTransformation struct {
	// MatchPattern is an RE2 expression.
	MatchPattern string `json:"matchPattern,omitempty"`
	// Replacement takes the place of each match.
	Replacement string `json:"replacement,omitempty"`
}

// DeprecatedSpytSpec is the former way to install SPYT.
type DeprecatedSpytSpec struct {
	// SparkVersion is unused.
	SparkVersion string `json:"sparkVersion,omitempty"`
	// SpytVersion is unused.
	SpytVersion string `json:"spytVersion,omitempty"`
}
