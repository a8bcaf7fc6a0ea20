package test

import (
	"context"
	"net"
	"slices"
	"time"

	csi "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/kubernetes-csi/csi-test/v5/pkg/sanity"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// csiProvisioner gives csi-test its volumes, which in a cluster the Dataset's controller makes.
type csiProvisioner struct {
	csi.UnimplementedControllerServer
	csi.UnimplementedIdentityServer
	attributes map[string]string
}

func (p csiProvisioner) CreateVolume(_ context.Context, request *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	return &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: request.GetName(), VolumeContext: p.attributes}}, nil
}

func (csiProvisioner) DeleteVolume(context.Context, *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	return &csi.DeleteVolumeResponse{}, nil
}

func (csiProvisioner) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	creates := &csi.ControllerServiceCapability_RPC{Type: csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME}
	return &csi.ControllerGetCapabilitiesResponse{Capabilities: []*csi.ControllerServiceCapability{{Type: &csi.ControllerServiceCapability_Rpc{Rpc: creates}}}}, nil
}

func (csiProvisioner) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: "fuse.csi.fluid.io", VendorVersion: "stand-in"}, nil
}

func (csiProvisioner) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	return &csi.GetPluginCapabilitiesResponse{}, nil
}

func (csiProvisioner) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}

// csiAnnounceProvisioner adds the stand-in to the plugin's capabilities, or csi-test would skip its whole-life tests.
func csiAnnounceProvisioner(ctx context.Context, method string, request, reply any, connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, connection, options...)
	if reply, ok := reply.(*csi.GetPluginCapabilitiesResponse); ok {
		controller := &csi.PluginCapability_Service{Type: csi.PluginCapability_Service_CONTROLLER_SERVICE}
		reply.Capabilities = append(reply.Capabilities, &csi.PluginCapability{Type: &csi.PluginCapability_Service_{Service: controller}})
	}
	return err
}

// slowHandshake delays a connection. csi-test waits for a change of state, and so hangs if
// the connection is ready before it first looks.
type slowHandshake struct {
	credentials.TransportCredentials
}

func (h slowHandshake) ClientHandshake(ctx context.Context, authority string, connection net.Conn) (net.Conn, credentials.AuthInfo, error) {
	time.Sleep(time.Second)
	return h.TransportCredentials.ClientHandshake(ctx, authority, connection)
}

func (h slowHandshake) Clone() credentials.TransportCredentials { return h }

var _ = Describe("The node plugin under csi-test", Ordered, ContinueOnFailure, Label(sharedNamespace), func() {
	config := sanity.NewTestConfig()
	slow := grpc.WithTransportCredentials(slowHandshake{insecure.NewCredentials()})
	config.DialOptions = append(config.DialOptions, slow, grpc.WithUnaryInterceptor(csiAnnounceProvisioner))
	config.ControllerDialOptions = append(config.ControllerDialOptions, slow)

	BeforeAll(func() {
		enter("sanity")
		r := newPluginRig("sanity-node")
		bind("data")
		r.write("bucket/hello", "hello")
		v := r.volume("a", "none")
		r.fuse("bucket", v.fusePath())

		listener, err := net.Listen("unix", r.in("provisioner.sock"))
		Expect(err).NotTo(HaveOccurred())
		server := grpc.NewServer()
		csi.RegisterControllerServer(server, csiProvisioner{attributes: v.attributes})
		csi.RegisterIdentityServer(server, csiProvisioner{})
		go func() { _ = server.Serve(listener) }()
		DeferCleanup(server.Stop)

		config.Address, config.ControllerAddress = r.socket(), "unix://"+r.in("provisioner.sock")
		config.TargetPath, config.StagingPath = r.in("target"), r.in("staging")
	})

	BeforeEach(func() {
		if texts := CurrentSpecReport().ContainerHierarchyTexts; !slices.Contains(texts, "Node Service") && !slices.Contains(texts, "Identity Service") {
			Skip("the plugin has no controller service")
		}
	})

	suite := sanity.GinkgoTest(&config)
	AfterAll(suite.Finalize)
})
