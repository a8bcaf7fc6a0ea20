// Package inspector answers the command line's plan, why, status and check for the service's kinds.
package inspector

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/release"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/inspect"
)

// name is the service's, and that of the outside system.
const name = "ytsaurus"

type kind struct {
	object client.Object
	list   client.ObjectList
}

// kinds are in the order in which they rely on each other.
func kinds() []kind {
	return []kind{
		{&ytv1.Ytsaurus{}, &ytv1.YtsaurusList{}},
		{&ytv1.Chyt{}, &ytv1.ChytList{}},
		{&ytv1.Spyt{}, &ytv1.SpytList{}},
		{&ytv1.RemoteYtsaurus{}, &ytv1.RemoteYtsaurusList{}},
		{&ytv1.RemoteDataNodes{}, &ytv1.RemoteDataNodesList{}},
		{&ytv1.RemoteExecNodes{}, &ytv1.RemoteExecNodesList{}},
		{&ytv1.RemoteTabletNodes{}, &ytv1.RemoteTabletNodesList{}},
		{&ytv1.OffshoreDataGateways{}, &ytv1.OffshoreDataGatewaysList{}},
	}
}

// all returns none if the kind is not installed.
func (k kind) all(ctx context.Context, c *inspect.Cluster, namespace string) ([]client.Object, error) {
	if err := c.List(ctx, k.list, client.InNamespace(namespace)); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var objects []client.Object
	err := meta.EachListItem(k.list, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects, err
}

// New returns the service's inspector. The DNS domain is assumed where no config tells it.
func New(domain string) inspect.Service {
	service := inspect.Service{
		Name: name, Summary: summary, Why: why,
		Plan: func(ctx context.Context, c *inspect.Cluster) (inspect.Plan, error) {
			return newForecaster(c, domain).plan(ctx)
		},
		Check: func(ctx context.Context, c *inspect.Cluster, namespace string) ([]inspect.Finding, error) {
			return newForecaster(c, domain).check(ctx, namespace)
		},
	}
	for _, k := range kinds() {
		service.Kinds = append(service.Kinds, k.object)
	}
	return service
}

// outside names something within a YTsaurus cluster.
func outside(object client.Object, kind, title string) inspect.Ref {
	return inspect.Ref{System: name, Kind: kind, Namespace: object.GetNamespace(), Name: title}
}

// leftAlone says why the service does no work on an object, or returns "".
func leftAlone(object client.Object) string {
	if s := inspect.Summarize(object); s.State == inspect.Paused {
		return s.Message
	}
	yt, isCluster := object.(*ytv1.Ytsaurus)
	if !isCluster {
		return ""
	}
	if !ptr.Deref(yt.Spec.IsManaged, true) {
		return "spec.isManaged is false, which stops all work on it; set that to true to go on"
	}
	if err := validate.OperatorVersion(yt); err != nil {
		return err.Error()
	}
	return ""
}

func summary(object client.Object) inspect.Summary {
	s := inspect.Summarize(object)
	switch o := object.(type) {
	case *ytv1.RemoteYtsaurus:
		return remoteClusterSummary(o)
	case *ytv1.Ytsaurus:
		if why := leftAlone(o); why != "" && s.State != inspect.Paused {
			return inspect.Summary{State: inspect.Paused, Reason: "Unmanaged", Message: why}
		}
		s.Progress = clusterProgress(o)
	case *ytv1.Chyt, *ytv1.Spyt:
		phases := []ytv1.ReleasePhase{release.CreatingUserSecret, release.CreatingUser, release.UploadingIntoCypress}
		if chyt, ok := o.(*ytv1.Chyt); ok && ptr.Deref(chyt.Spec.CreatePublicClique, false) {
			phases = append(phases, release.CreatingChPublicClique)
		}
		done := slices.Index(append(phases, release.Finished), release.Status(o).ReleaseStatus)
		s.Progress = &inspect.Progress{Done: max(done, 0), Total: len(phases), Unit: "steps"}
	}
	return s
}

// remoteClusterSummary goes by the spec, since the kind has no controller.
func remoteClusterSummary(far *ytv1.RemoteYtsaurus) inspect.Summary {
	masters := len(ptr.Deref(far.Spec.PrimaryMaster, ytv1.MasterCell{HostAddresses: far.Spec.HostAddresses}).HostAddresses)
	if masters == 0 {
		return inspect.Summary{State: inspect.Failed, Reason: "NoMasters", Message: "it names no master; fill in spec.primaryMaster.hostAddresses"}
	}
	return inspect.Summary{State: inspect.Ready, Reason: "Listed", Message: fmt.Sprintf("it names %s; none is contacted", inspect.Count(masters, "master"))}
}

// clusterProgress counts the steps of an update, or else the components that work and match the spec.
func clusterProgress(yt *ytv1.Ytsaurus) *inspect.Progress {
	if steps, at := plan.StepsOf(yt); len(steps) > 0 {
		return &inspect.Progress{Done: max(at, 0), Total: len(steps), Unit: "steps"}
	}
	progress := &inspect.Progress{Unit: "components"}
	for _, part := range components(yt) {
		progress.Total++
		switch reported, _ := plan.Reported(yt, part.Title()); {
		case reported == nil:
		case reported.Status == metav1.ConditionTrue:
			progress.Done++
		case reported.Reason == string(ytv1.ClusterStateUpdating):
			// An update has just ended, and the components have yet to be looked at again.
			return nil
		}
	}
	if progress.Total == 0 {
		return nil
	}
	return progress
}

// named is for code that needs only the names of things, which no DNS domain changes.
func named(yt *ytv1.Ytsaurus) layout.Cluster {
	return layout.Cluster{Ytsaurus: yt, Domain: layout.DefaultDomain}
}

// components returns none for a spec that is refused, since only a valid one can be described.
func components(yt *ytv1.Ytsaurus) []component.Component {
	if parts, findings := validate.Components(named(yt)); len(findings.Errors) == 0 {
		return parts
	}
	return nil
}
