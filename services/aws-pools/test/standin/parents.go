package standin

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
)

// parent is what the stand-in reads of an AWSCluster or AWSManagedControlPlane: a little
// more than the pools do.
type parent struct {
	Spec struct {
		EKSClusterName string         `json:"eksClusterName"`
		Region         string         `json:"region"`
		Version        string         `json:"version"`
		SSHKeyName     string         `json:"sshKeyName"`
		S3Bucket       *capa.S3Bucket `json:"s3Bucket"`
	} `json:"spec"`
	Status capa.ParentStatus `json:"status"`
}

// prepare reads a parent, and gives the account what it asks for. Without a region it returns nil.
func (s *standin) prepare(ctx context.Context, o object) (*parent, network, error) {
	raw, p := &unstructured.Unstructured{}, &parent{}
	raw.SetGroupVersionKind(o.GroupVersionKind())
	if err := s.live.Get(ctx, client.ObjectKeyFromObject(o), raw); err != nil {
		return nil, network{}, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, p); err != nil || p.Spec.Region == "" {
		return nil, network{}, err
	}
	net, err := s.account.network(ctx, p.Spec.Region)
	if err == nil && p.Spec.SSHKeyName != "" {
		err = s.account.keyPair(ctx, p.Spec.Region, p.Spec.SSHKeyName)
	}
	if err == nil && p.Spec.S3Bucket != nil {
		err = s.account.bucket(ctx, p.Spec.Region, p.Spec.S3Bucket.Name)
	}
	if err != nil {
		return nil, net, err
	}
	return p, net, nil
}

func (s *standin) awsCluster(ctx context.Context, o object) error {
	p, net, err := s.prepare(ctx, o)
	if p == nil || p.Status.Ready {
		return err
	}
	return s.provide(ctx, o, net, "", "")
}

func (s *standin) eksControlPlane(ctx context.Context, o object) error {
	p, net, err := s.prepare(ctx, o)
	if p == nil {
		return err
	}
	wanted := cmp.Or(p.Spec.Version, "v1.34")
	if p.Status.Ready && p.Status.Version == wanted {
		return nil
	}
	parsed, err := version.ParseGeneric(wanted)
	if err != nil {
		return fmt.Errorf("spec.version: %w", err)
	}
	name := cmp.Or(p.Spec.EKSClusterName, o.Namespace+"_"+o.Name)
	if err := s.account.eksCluster(ctx, p.Spec.Region, name, fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor())); err != nil {
		return err
	}
	return s.provide(ctx, o, net, name, wanted)
}

func (s *standin) provide(ctx context.Context, o object, net network, eksName, eksVersion string) error {
	filled := capa.ParentSpec{EKSClusterName: eksName, Network: capa.Network{Subnets: net.subnets}}
	if err := s.client.Patch(ctx, o.DeepCopy(), mergePatch("spec", filled)); err != nil {
		return err
	}
	return s.ready(ctx, o, status{ParentStatus: capa.ParentStatus{Version: eksVersion, NetworkStatus: capa.NetworkStatus{SecurityGroups: net.groups}}})
}

// rosaControlPlane has nothing to make: the stand-in for OCM knows every ID.
func (s *standin) rosaControlPlane(ctx context.Context, o object) error {
	return s.ready(ctx, o, status{ID: o.Namespace + "-" + o.Name})
}
