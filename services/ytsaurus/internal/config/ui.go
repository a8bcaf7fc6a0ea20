package config

import (
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// UIClusters lists the clusters that the UI shows.
type UIClusters struct {
	Clusters []uiCluster `yson:"clusters"`
}

type uiCluster struct {
	ID             string  `yson:"id"`
	Name           string  `yson:"name"`
	Proxy          string  `yson:"proxy"`
	ExternalProxy  *string `yson:"externalProxy,omitempty"`
	Secure         bool    `yson:"secure"`
	Authentication string  `yson:"authentication"`
	Group          string  `yson:"group"`
	Theme          string  `yson:"theme"`
	Environment    string  `yson:"environment"`
	Description    string  `yson:"description"`
	PrimaryMaster  struct {
		CellTag uint `yson:"cellTag"`
	} `yson:"primaryMaster"`
	Icons *uiIcons `yson:"urls,omitempty"`
}

type uiIcons struct {
	Icon    string `yson:"icon"`
	Icon2x  string `yson:"icon2x"`
	IconBig string `yson:"iconbig,omitempty"`
}

// NewUIClusters returns the list with the one cluster in it.
func NewUIClusters(c layout.Cluster, spec *ytv1.UISpec) UIClusters {
	cluster := uiCluster{
		ID: c.Name, Name: c.Name,
		Proxy: c.ProxyAddress(), ExternalProxy: spec.ExternalProxy, Secure: spec.Secure, Authentication: "basic",
		Theme: spec.Theme, Environment: spec.Environment,
		Group:       ptr.Deref(spec.Group, "My YTsaurus clusters"),
		Description: ptr.Deref(spec.Description, "My first YTsaurus. Handle with care."),
		Icons:       (*uiIcons)(spec.URLs),
	}
	cluster.PrimaryMaster.CellTag = uint(c.Spec.PrimaryMasters.CellTag)
	return UIClusters{[]uiCluster{cluster}}
}

// UIServer holds the settings of the UI's own server.
type UIServer struct {
	OdinBaseURL *string         `yson:"odinBaseUrl,omitempty"`
	Settings    map[string]bool `yson:"uiSettings,omitempty"`
}

// NewUIServer leaves what the spec does not set to the UI's defaults.
func NewUIServer(spec *ytv1.UISpec) UIServer {
	server := UIServer{OdinBaseURL: spec.OdinBaseURL}
	if spec.DirectDownload != nil {
		server.Settings = map[string]bool{"directDownload": *spec.DirectDownload}
	}
	return server
}
