package config

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// ExecNode is an exec node's config.
type ExecNode struct {
	Node
	JobResources jobResourceManager `yson:"job_resource_manager"`
	Exec         execSettings       `yson:"exec_node"`
	Storage      chunkStorage       `yson:"data_node"`
	Tablets      struct {
		ChunkMetaCache emptyCache `yson:"versioned_chunk_meta_cache"`
	} `yson:"tablet_node"`
	ObjectCache emptyCache `yson:"caching_object_service"`
}

type jobResourceManager struct {
	Limits jobLimits `yson:"resource_limits"`
}

type jobLimits struct {
	UserSlots int `yson:"user_slots"`
}

// execSettings has several settings twice: those named Old are where earlier servers look for them.
type execSettings struct {
	Slots            slotManager      `yson:"slot_manager"`
	GPUs             gpuManager       `yson:"gpu_manager"`
	OldController    oldJobController `yson:"job_controller"`
	JobProxy         jobProxy         `yson:"job_proxy"`
	OldAuth          auth             `yson:"job_proxy_authentication_manager"`
	OldLogging       logging          `yson:"job_proxy_logging"`
	OldKeepUser      *bool            `yson:"do_not_set_user_id,omitempty"`
	OldForwardAll    bool             `yson:"forward_all_environment_variables,omitempty"`
	UseArtifactBinds *bool            `yson:"use_artifact_binds,omitempty"`
	LogManager       jobLogManager    `yson:"job_proxy_log_manager"`
}

type oldJobController struct {
	jobResourceManager
	GPUs gpuManager `yson:"gpu_manager"`
}

type slotManager struct {
	Locations   []slotLocation `yson:"locations"`
	Environment jobEnvironment `yson:"job_environment"`
	KeepUser    *bool          `yson:"do_not_set_user_id,omitempty"`
	EnableTmpfs bool           `yson:"enable_tmpfs"`
}

type jobEnvironment struct {
	Type     string `yson:"type"`
	StartUID int    `yson:"start_uid"`
	criEnvironment
}

// criEnvironment is empty unless jobs run in containers.
type criEnvironment struct {
	Executor       *criExecutor `yson:"cri_executor,omitempty"`
	ImageCache     *imageCache  `yson:"cri_image_cache,omitempty"`
	Image          string       `yson:"job_proxy_image,omitempty"`
	BindMounts     []bindMount  `yson:"job_proxy_bind_mounts,omitempty"`
	ProxyFromImage *bool        `yson:"use_job_proxy_from_image,omitempty"`
}

type criExecutor struct {
	RetryBackoff    int64  `yson:"retry_backoff_time,omitempty"`
	RetryAttempts   int32  `yson:"retry_attempts,omitempty"`
	RetryTimeout    int64  `yson:"retry_timeout,omitempty"`
	RuntimeEndpoint string `yson:"runtime_endpoint"`
	ImageEndpoint   string `yson:"image_endpoint"`
	Namespace       string `yson:"namespace"`
	BaseCgroup      string `yson:"base_cgroup"`
}

type imageCache struct {
	Capacity         *int64   `yson:"capacity,omitempty"`
	AlwaysPullLatest *bool    `yson:"always_pull_latest,omitempty"`
	PullPeriod       int64    `yson:"pullPeriod,omitempty"`
	SizeEstimate     *int64   `yson:"image_size_estimation,omitempty"`
	RatioEstimate    *float32 `yson:"image_compression_ratio_estimation,omitempty"`
}

type bindMount struct {
	External string `yson:"external_path"`
	Internal string `yson:"internal_path"`
	ReadOnly bool   `yson:"read_only"`
}

type gpuManager struct {
	Source         gpuSource `yson:"gpu_info_source"`
	Flavor         string    `yson:"gpu_flavor,omitempty"`
	AgentDiscovers bool      `yson:"use_gpu_info_provider_for_device_discovery,omitempty"`
}

type gpuSource struct {
	Type    string `yson:"type,omitempty"`
	Address string `yson:"address,omitempty"`
	Service string `yson:"service_name,omitempty"`
}

// NewExecNode returns the config of a group of exec nodes.
func NewExecNode(g layout.Group, spec *ytv1.ExecNodesSpec) ExecNode {
	environment := ptr.Deref(spec.JobEnvironment, ytv1.JobEnvironment{})
	node := ExecNode{Node: newNode(g, "exec", spec.NodeGroup), Storage: chunkStorage{Caches: cacheLocations(g)}}
	node.Limits = execLimits(spec)
	const slotsPerCore = 5
	jobCores := ptr.Deref(node.Limits.CPU, 0) - node.Limits.DedicatedCPU
	node.JobResources.Limits.UserSlots = ptr.Deref(environment.UserSlots, int(slotsPerCore*max(1, jobCores)))

	slots, gpus, proxy := newSlotManager(g, spec), newGPUManager(spec), newJobProxy(g, spec)
	node.Exec = execSettings{
		Slots: slots, GPUs: gpus, JobProxy: proxy, LogManager: newJobLogManager(g, spec),
		OldController: oldJobController{node.JobResources, gpus},
		OldAuth:       proxy.Auth, OldLogging: proxy.Logging.Template, OldKeepUser: slots.KeepUser, OldForwardAll: proxy.ForwardAll,
	}
	if environment.CRI != nil {
		node.Exec.UseArtifactBinds = cmp.Or(environment.UseArtifactBinds, new(true))
	}
	return node
}

// execLimits gives jobs their own resources on top of the node's or, if they have none, all of the node's.
func execLimits(spec *ytv1.ExecNodesSpec) nodeLimits {
	var limits nodeLimits
	memory, cpu := capacity(spec.Resources, corev1.ResourceMemory).DeepCopy(), capacity(spec.Resources, corev1.ResourceCPU).DeepCopy()
	if jobs := spec.JobResources; jobs != nil {
		jobMemory := capacity(*jobs, corev1.ResourceMemory)
		limits = nodeLimits{DedicatedCPU: cores(cpu), MemoryLimits: &jobMemoryLimits{memoryLimit{"static", jobMemory.Value()}}}
		memory.Add(jobMemory)
		cpu.Add(capacity(*jobs, corev1.ResourceCPU))
	}
	limits.Memory = memory.Value()
	if !cpu.IsZero() {
		limits.CPU = new(cores(cpu))
	}
	return limits
}

// Privileged reports whether an exec node's containers are privileged unless they say otherwise.
func Privileged(spec *ytv1.ExecNodesSpec) bool { return ptr.Deref(spec.Privileged, true) }

func newSlotManager(g layout.Group, spec *ytv1.ExecNodesSpec) slotManager {
	m := slotManager{Locations: slotLocations(g), Environment: jobEnvironment{Type: "simple", StartUID: 19500}, EnableTmpfs: Privileged(spec)}
	switch cri := CRIOf(g, spec); {
	case cri != nil:
		m.Environment.Type, m.Environment.criEnvironment = "cri", newCRIEnvironment(g, cri, spec.JobEnvironment)
		m.KeepUser = cmp.Or(spec.JobEnvironment.DoNotSetUserID, new(true))
		// A tmpfs that the node mounts reaches another container only through the host.
		for _, slot := range m.Locations {
			if cri.Isolated && ptr.Deref(firstMount(g.Spec, slot.Path).MountPropagation, "") != corev1.MountPropagationBidirectional {
				m.EnableTmpfs = false
			}
		}
	case g.Cluster.Spec.UsePorto:
		m.Environment.Type, m.EnableTmpfs = "porto", true
	}
	return m
}

func newCRIEnvironment(g layout.Group, cri *CRI, spec *ytv1.JobEnvironment) criEnvironment {
	const second = 1000
	e := criEnvironment{
		Image:          ptr.Deref(g.Cluster.Spec.JobImage, g.Image()),
		ProxyFromImage: new(false),
		Executor: &criExecutor{
			RuntimeEndpoint: cri.Endpoint(), ImageEndpoint: cri.Endpoint(),
			Namespace: ptr.Deref(cri.CRINamespace, "yt"), BaseCgroup: ptr.Deref(cri.BaseCgroup, "/yt"),
		},
	}
	if seconds := cri.APIRetryTimeoutSeconds; seconds != nil {
		e.Executor.RetryBackoff, e.Executor.RetryAttempts, e.Executor.RetryTimeout = second, *seconds, int64(*seconds)*second
	}
	if images := g.Locations(ytv1.LocationImageCache); len(images) > 0 {
		e.ImageCache = &imageCache{
			Capacity: sizeOf(g.Spec, images[0]).request, AlwaysPullLatest: cri.AlwaysPullLatestImage,
			PullPeriod: int64(ptr.Deref(cri.ImagePullPeriodSeconds, 0)) * second, SizeEstimate: cri.ImageSizeEstimation,
		}
		if ratio := cri.ImageCompressionRatioEstimation; ratio != nil {
			e.ImageCache.RatioEstimate = new(float32(*ratio))
		}
	}
	if g.Cluster.Spec.CARootBundle != nil {
		e.BindMounts = []bindMount{{layout.CARootDir, layout.CARootDir, true}}
	}
	// Artifacts that are not bound are links into the chunk cache, which jobs must then see.
	if !ptr.Deref(spec.UseArtifactBinds, true) {
		for _, cache := range g.Locations(ytv1.LocationChunkCache) {
			e.BindMounts = append(e.BindMounts, bindMount{cache.Path, cache.Path, true})
		}
	}
	return e
}

const gpuAgent = "gpu_agent"

func gpuInfoProvider(spec *ytv1.ExecNodesSpec) string {
	return ptr.Deref(ptr.Deref(spec.GPUManager, ytv1.GPUManager{}).GPUInfoProvider, gpuAgent)
}

func jobRuntime(spec *ytv1.ExecNodesSpec) ytv1.JobRuntime {
	return ptr.Deref(ptr.Deref(spec.JobEnvironment, ytv1.JobEnvironment{}).Runtime, ytv1.JobRuntime{})
}

// GPUVendor returns whose GPUs an agent in the pod reports on, or "" if no agent is used.
func GPUVendor(spec *ytv1.ExecNodesSpec) string {
	switch runtime := jobRuntime(spec); {
	case gpuInfoProvider(spec) != gpuAgent:
	case runtime.NVIDIA != nil:
		return nvidia
	case runtime.MetaX != nil:
		return metax
	}
	return ""
}

func newGPUManager(spec *ytv1.ExecNodesSpec) gpuManager {
	if provider := gpuInfoProvider(spec); provider != gpuAgent {
		return gpuManager{Source: gpuSource{Type: provider}}
	}
	m := gpuManager{Source: gpuSource{gpuAgent, "localhost:23105", "NYT.NGpuAgent.NProto.GpuAgent"}, AgentDiscovers: true}
	switch GPUVendor(spec) {
	case "":
		return gpuManager{Source: gpuSource{Type: "nvidia_smi"}}
	case metax:
		m.Flavor = "other"
	}
	return m
}
