package observe

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/plan"
)

var errDown = errors.New("the API server is down")

// poolless finds every list empty but that of pools, which fails.
type poolless struct{ client.Reader }

func (poolless) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if _, ok := list.(*v1beta1.NodePoolList); ok {
		return errDown
	}
	return nil
}

func setInPoolA(t *testing.T) *plan.App {
	set := &v1beta1.YurtAppSet{Spec: v1beta1.YurtAppSetSpec{Pools: []string{"a"}}}
	set.Spec.Workload.WorkloadTemplate.DeploymentTemplate = &v1beta1.ObjectTemplate{Spec: runtime.RawExtension{Raw: []byte("{}")}}
	app, errs := plan.ParseSet(set)
	NewWithT(t).Expect(errs).To(BeEmpty())
	return app
}

// Fault 4: read as "no pools", it would delete every workload.
func TestAFailedListOfPoolsIsAnError(t *testing.T) {
	g, app := NewWithT(t), setInPoolA(t)
	g.Expect(App(t.Context(), poolless{}, app)).Error().To(MatchError(errDown))
	g.Expect(Indexed(t.Context(), poolless{}, app)).Error().To(MatchError(errDown))
	g.Expect(Fresh(t.Context(), poolless{}, poolless{}, app)).Error().To(MatchError(errDown))
}
