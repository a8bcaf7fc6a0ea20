package config

import (
	"cmp"
	"fmt"
	"path"

	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// Where a container runtime finds its files.
const (
	ContainerdDir   = layout.ConfigDir + "/containerd"
	ContainerdFile  = "containerd.toml"
	CRIODir         = layout.ConfigDir + "/crio"
	CRIOFile        = "crio.conf"
	CRIOPolicyFile  = "policy.json"
	CRIOSeccompFile = "seccomp-privileged.json"
	PullSecretDir   = layout.ConfigDir + "/image-pull-secret"
	PullSecretFile  = "config.json"
)

// CRI-O's two policies, as YSON: it runs any image, and lets a privileged container make any system call.
const (
	CRIOPolicy  = `{default=[{type=insecureAcceptAnything}]}`
	CRIOSeccomp = `{defaultAction="SCMP_ACT_ALLOW"}`
)

const (
	nvidia       = "nvidia"
	nvidiaBinary = "/usr/bin/nvidia-container-runtime"
	metax        = "metax"
	metaxBinary  = "/usr/bin/mx-container-runtime"
)

// CRI is the container runtime that runs a group's jobs, with the defaults filled in.
type CRI struct {
	*ytv1.CRIEnvironment
	Service ytv1.CRIService
	// Isolated gives it a container of its own.
	Isolated bool
	// MetricsPort is 0 for no metrics.
	MetricsPort int32

	root    string
	runtime ytv1.JobRuntime
}

// CRIOf returns nil if the group's jobs run in no containers.
func CRIOf(g layout.Group, spec *ytv1.ExecNodesSpec) *CRI {
	e := spec.JobEnvironment
	if e == nil || e.CRI == nil {
		return nil
	}
	return &CRI{
		CRIEnvironment: e.CRI,
		Service:        ptr.Deref(e.CRI.CRIService, ytv1.CRIServiceContainerd),
		Isolated:       ptr.Deref(e.Isolated, true),
		MetricsPort:    ptr.Deref(e.CRI.MonitoringPort, 10026),
		root:           g.Location(ytv1.LocationImageCache),
		runtime:        jobRuntime(spec),
	}
}

// Socket is where the runtime listens, in a directory that the node's container has too.
func (c *CRI) Socket() string {
	name := "cri.sock"
	if c.Service == ytv1.CRIServiceContainerd {
		name = "containerd.sock"
	}
	return path.Join(cmp.Or(c.root, layout.ConfigDir), name)
}

// Endpoint is [CRI.Socket] as a URL.
func (c *CRI) Endpoint() string { return "unix://" + c.Socket() }

// Containerd is containerd's config. A nil field is written as an entity, which TOML leaves out.
type Containerd struct {
	GRPC struct {
		Address string `yson:"address"`
		GID     int    `yson:"gid"`
		UID     int    `yson:"uid"`
	} `yson:"grpc"`
	Metrics *channel `yson:"metrics,omitempty"`
	Plugins struct {
		CRI containerdPlugin `yson:"io.containerd.grpc.v1.cri"`
	} `yson:"plugins"`
	Root    *string `yson:"root"`
	Version int     `yson:"version"`
}

type containerdPlugin struct {
	CNI struct {
		Binaries string `yson:"bin_dir"`
		Configs  string `yson:"conf_dir"`
	} `yson:"cni"`
	Containerd  containerdRuntimes `yson:"containerd"`
	PullTimeout string             `yson:"image_pull_progress_timeout"`
	Registry    struct {
		ConfigPath *string `yson:"config_path"`
	} `yson:"registry"`
	RestrictOOMScore bool    `yson:"restrict_oom_score_adj"`
	SandboxImage     *string `yson:"sandbox_image"`
}

type containerdRuntimes struct {
	Default  string                       `yson:"default_runtime_name"`
	Runtimes map[string]containerdRuntime `yson:"runtimes"`
}

type containerdRuntime struct {
	Options     runcOptions `yson:"options"`
	Type        string      `yson:"runtime_type"`
	SandboxMode string      `yson:"sandbox_mode"`
}

type runcOptions struct {
	Binary        string `yson:"BinaryName,omitempty"`
	SystemdCgroup *bool  `yson:"SystemdCgroup,omitempty"`
}

// prefer adds a runtime, and makes it the default.
func (r *containerdRuntimes) prefer(name string, options runcOptions) {
	r.Default, r.Runtimes[name] = name, containerdRuntime{options, "io.containerd.runc.v2", "podsandbox"}
}

// NewContainerd returns the config of a group's containerd.
func NewContainerd(cri *CRI) Containerd {
	runtimes := containerdRuntimes{Runtimes: map[string]containerdRuntime{}}
	runtimes.prefer("runc", runcOptions{SystemdCgroup: new(false)})
	if cri.runtime.NVIDIA != nil {
		runtimes.prefer(nvidia, runcOptions{Binary: nvidiaBinary})
	}
	if cri.runtime.MetaX != nil {
		runtimes.prefer(metax, runcOptions{Binary: metaxBinary})
	}
	plugin := containerdPlugin{Containerd: runtimes, PullTimeout: "5m0s", RestrictOOMScore: true, SandboxImage: cri.SandboxImage}
	plugin.CNI.Binaries, plugin.CNI.Configs = "/usr/local/lib/cni", "/etc/cni/net.d"
	plugin.Registry.ConfigPath = cri.RegistryConfigPath

	c := Containerd{Version: 2}
	c.GRPC.Address, c.Plugins.CRI = cri.Socket(), plugin
	if cri.root != "" {
		c.Root = &cri.root
	}
	if cri.MetricsPort != 0 {
		c.Metrics = &channel{fmt.Sprintf(":%d", cri.MetricsPort)}
	}
	return c
}

// CRIO is CRI-O's config.
type CRIO struct {
	CRIO crioSettings `yson:"crio"`
}

type crioSettings struct {
	API struct {
		Listen string `yson:"listen"`
	} `yson:"api"`
	Image   crioImages   `yson:"image"`
	Metrics crioMetrics  `yson:"metrics"`
	Root    string       `yson:"root,omitempty"`
	Runtime crioRuntimes `yson:"runtime"`
}

type crioImages struct {
	AuthFile      string  `yson:"global_auth_file,omitempty"`
	Pause         *string `yson:"pause_image,omitempty"`
	PauseAuthFile string  `yson:"pause_image_auth_file,omitempty"`
	Policy        string  `yson:"signature_policy"`
}

type crioMetrics struct {
	Enable bool    `yson:"enable_metrics,omitempty"`
	Host   *string `yson:"metrics_host,omitempty"`
	Port   int32   `yson:"metrics_port,omitempty"`
}

type crioRuntimes struct {
	CgroupManager string                 `yson:"cgroup_manager"`
	ConmonCgroup  string                 `yson:"conmon_cgroup"`
	Default       string                 `yson:"default_runtime"`
	Seccomp       string                 `yson:"privileged_seccomp_profile"`
	Runtimes      map[string]crioRuntime `yson:"runtimes"`
}

type crioRuntime struct {
	Annotations   []string `yson:"allowed_annotations"`
	MonitorCgroup string   `yson:"monitor_cgroup"`
	MonitorPath   string   `yson:"monitor_path"`
	Path          string   `yson:"runtime_path"`
	Type          string   `yson:"runtime_type"`
}

// prefer adds a runtime, and makes it the default.
func (r *crioRuntimes) prefer(name, binary string) {
	r.Default, r.Runtimes[name] = name, crioRuntime{[]string{"io.kubernetes.cri-o.ShmSize"}, r.ConmonCgroup, "/usr/libexec/crio/conmon", binary, "oci"}
}

// NewCRIO returns the config of a group's CRI-O.
func NewCRIO(cri *CRI) CRIO {
	s := crioSettings{
		Image:   crioImages{Pause: cri.SandboxImage, Policy: path.Join(CRIODir, CRIOPolicyFile)},
		Root:    cri.root,
		Runtime: crioRuntimes{CgroupManager: "cgroupfs", ConmonCgroup: "pod", Seccomp: path.Join(CRIODir, CRIOSeccompFile), Runtimes: map[string]crioRuntime{}},
	}
	s.API.Listen = cri.Socket()
	s.Runtime.prefer("runc", "/usr/libexec/crio/runc")
	s.Runtime.prefer("crun", "/usr/libexec/crio/crun")
	if cri.runtime.NVIDIA != nil {
		s.Runtime.prefer(nvidia, nvidiaBinary)
	}
	if cri.ImagePullSecret != nil {
		file := path.Join(PullSecretDir, PullSecretFile)
		s.Image.AuthFile, s.Image.PauseAuthFile = file, file
	}
	if cri.MetricsPort != 0 {
		// An empty host means every address.
		s.Metrics = crioMetrics{true, new(""), cri.MetricsPort}
	}
	return CRIO{s}
}
