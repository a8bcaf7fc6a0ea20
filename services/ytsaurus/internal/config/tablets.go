package config

import (
	"quintet.dev/services/ytsaurus/internal/layout"
)

// BundleController is a bundle controller's config.
type BundleController struct {
	Server
	EnableBundleController bool             `yson:"enable_bundle_controller"`
	EnableCellBalancer     bool             `yson:"enable_cell_balancer"`
	BundleController       bundleController `yson:"bundle_controller"`
	ElectionManager        electionManager  `yson:"election_manager"`
}

type bundleController struct {
	Cluster                   string `yson:"cluster"`
	RootPath                  string `yson:"root_path"`
	ScanPeriod                int    `yson:"bundle_scan_period"`
	Allocations               string `yson:"hulk_allocations_path"`
	AllocationsHistory        string `yson:"hulk_allocations_history_path"`
	Deallocations             string `yson:"hulk_deallocations_path"`
	DeallocationsHistory      string `yson:"hulk_deallocations_history_path"`
	HasInstanceAllocator      bool   `yson:"has_instance_allocator_service"`
	EnableSpareNodeAssignment bool   `yson:"enable_spare_node_assignment"`
}

type electionManager struct {
	LockPath string `yson:"lock_path"`
}

// NewBundleController returns the bundle controllers' config. They share out the
// nodes that exist, and have no allocator to ask for more.
func NewBundleController(g layout.Group) BundleController {
	const root = "//sys/bundle_controller"
	const requests = root + "/internal_allocations/"
	return BundleController{
		Server:                 NewServer(g),
		EnableBundleController: true,
		BundleController: bundleController{
			Cluster: g.Cluster.Name, RootPath: root + "/controller", ScanPeriod: 1000,
			Allocations: requests + "allocation_requests", AllocationsHistory: requests + "allocation_requests_history",
			Deallocations: requests + "deallocation_requests", DeallocationsHistory: requests + "deallocation_requests_history",
		},
		ElectionManager: electionManager{root + "/coordinator/lock"},
	}
}

// TabletBalancer is a tablet balancer's config.
type TabletBalancer struct {
	Server
	TabletBalancer tabletBalancer `yson:"tablet_balancer"`
}

type tabletBalancer struct {
	WorkerThreads int `yson:"worker_thread_pool_size"`
}

// NewTabletBalancer returns the tablet balancers' config.
func NewTabletBalancer(g layout.Group) TabletBalancer {
	return TabletBalancer{NewServer(g), tabletBalancer{WorkerThreads: 3}}
}
