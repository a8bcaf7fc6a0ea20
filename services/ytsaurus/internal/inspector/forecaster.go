package inspector

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/controller"
	"quintet.dev/services/ytsaurus/internal/forecast"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/internal/validate"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

// forecaster makes the forecasts of one command. Each sees what the earlier ones would leave.
type forecaster struct {
	*inspect.Cluster
	defaultDomain string
	worlds        map[string]*forecast.World
}

func newForecaster(c *inspect.Cluster, domain string) *forecaster {
	return &forecaster{c, domain, map[string]*forecast.World{}}
}

// outlook is a forecast in the command line's terms.
type outlook struct {
	forecast.Forecast
	inputs  forecast.Inputs
	changes []inspect.Change
	// problems are those that writing the children would meet, such as a stranger with one's name.
	problems []error
	// doubts say what was assumed.
	doubts []string
}

func (o *outlook) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(o.doubts, text) {
		o.doubts = append(o.doubts, text)
	}
}

// obstacles returns what would keep the object from being Ready, one for each reason. After a
// write that fails, a wait for what it would have made is only its consequence.
func (o *outlook) obstacles() []*condition.Problem {
	var found []*condition.Problem
	for _, err := range o.problems {
		if next := condition.AsProblem(err); !slices.ContainsFunc(found, func(p *condition.Problem) bool { return p.Reason == next.Reason }) {
			found = append(found, next)
		}
	}
	if last := condition.AsProblem(o.Blocker); last != nil && (last.Stalled || len(found) == 0) {
		found = append(found, last)
	}
	return found
}

func (f *forecaster) outlook(ctx context.Context, object client.Object) (o outlook, err error) {
	namespace := object.GetNamespace()
	if f.worlds[namespace] == nil {
		if f.worlds[namespace], err = forecast.Load(ctx, f, namespace); err != nil {
			return o, err
		}
	}
	world := f.worlds[namespace]
	if object.GetUID() == "" {
		// Children are told apart by their owner's.
		object = object.DeepCopyObject().(client.Object)
		object.SetUID(uuid.NewUUID())
	}
	recorded, err := recordedDomain(ctx, world, namespace)
	if err != nil {
		return o, err
	}
	o.inputs.Domain = cmp.Or(recorded, f.defaultDomain)
	if o.inputs.Overrides, err = f.overrides(ctx, object, &o); err != nil {
		return o, err
	}
	if yt, ok := object.(*ytv1.Ytsaurus); ok {
		o.inputs.Admin = f.admin(ctx, yt, &o)
	}
	if o.Forecast, err = world.Run(ctx, object, o.inputs); err != nil {
		return o, err
	}
	if err := f.describe(ctx, object, &o); err != nil {
		return o, err
	}
	if recorded == "" && len(o.changes) > 0 {
		o.doubt("the service's --cluster-domain is taken to be %s; $K8S_CLUSTER_DOMAIN gives another", f.defaultDomain)
	}
	if instance := object.GetLabels()[controller.LabelInstance]; instance != "" {
		o.doubt("it is served only by a service with --operator-instance=%s, which is taken to run", instance)
	}
	if world.SecretsHidden {
		o.doubt("you may not list Secrets, so these are left out, and so is a set-up that runs again for a changed spec")
	}
	return o, nil
}

// recordedDomain returns the DNS domain that most addresses in a namespace's configs have, or "".
func recordedDomain(ctx context.Context, reader client.Reader, namespace string) (string, error) {
	var configs corev1.ConfigMapList
	if err := reader.List(ctx, &configs, client.InNamespace(namespace), client.HasLabels{layout.LabelCluster}); err != nil {
		return "", err
	}
	address := regexp.MustCompile(regexp.QuoteMeta("."+namespace+".svc.") + `([a-z0-9.-]+)`)
	counts, best := map[string]int{}, ""
	for _, config := range configs.Items {
		for _, text := range config.Data {
			for _, match := range address.FindAllStringSubmatch(text, -1) {
				counts[match[1]]++
			}
		}
	}
	for _, domain := range slices.Sorted(maps.Keys(counts)) {
		if counts[domain] > counts[best] {
			best = domain
		}
	}
	return best, nil
}

// proposal returns the one that has an object's type and key, or nil.
func (f *forecaster) proposal(object client.Object) *inspect.Proposal {
	for _, p := range f.Proposals() {
		if reflect.TypeOf(p.Object) == reflect.TypeOf(object) && client.ObjectKeyFromObject(p.Object) == client.ObjectKeyFromObject(object) {
			return &p
		}
	}
	return nil
}

func (f *forecaster) overrides(ctx context.Context, object client.Object, o *outlook) (*corev1.ConfigMap, error) {
	key, found := client.ObjectKey{Namespace: object.GetNamespace(), Name: validate.NamedBy(object).Overrides}, &corev1.ConfigMap{}
	if key.Name == "" {
		return nil, nil
	}
	if err := f.Get(ctx, key, found); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if p := f.proposal(found); p != nil {
		change, err := f.Change(p.Stored, p.Object)
		if err != nil {
			return nil, err
		}
		// Children note the version of their overrides, and a dry run gives no new one.
		if found.ResourceVersion = "(next)"; bytes.Equal(change.Before, change.After) {
			found.ResourceVersion = p.Stored.GetResourceVersion()
			// Only a doubt: whoever applies with another tool would otherwise never see an empty plan.
			if !maps.Equal(p.Stored.GetAnnotations(), p.Object.GetAnnotations()) {
				o.doubt("spec.configOverrides: kubectl apply would note its last-applied-configuration on ConfigMap %s; "+
					"that new version is recorded, and any Cypress patch applied again, but nothing restarts", key.Name)
			}
		}
	}
	return found, nil
}

// admin returns the Secret of the administrator, with stand-ins for values that were not read.
func (f *forecaster) admin(ctx context.Context, yt *ytv1.Ytsaurus, o *outlook) *corev1.Secret {
	reference := yt.Spec.AdminCredentials
	if reference == nil || reference.Name == "" {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: yt.Namespace, Name: reference.Name}}
	switch err := f.Get(ctx, client.ObjectKeyFromObject(secret), secret); {
	case apierrors.IsNotFound(err):
		o.doubt("spec.adminCredentials: Secret %s does not exist, and a new cluster's first job waits for it", reference.Name)
		return nil
	case err != nil:
		o.doubt("spec.adminCredentials: Secret %s is taken to exist: %v", reference.Name, err)
	case len(secret.Data) > 0:
		return secret
	case f.proposal(secret) != nil:
		o.doubt("spec.adminCredentials: the administrator is set up again if the values of Secret %s change, which was not checked", reference.Name)
	}
	token := plan.Sealed
	if p := f.proposal(yt); p != nil && p.Stored != nil && !reflect.DeepEqual(p.Stored.(*ytv1.Ytsaurus).Spec.AdminCredentials, reference) {
		token = "another"
	}
	secret.Data = map[string][]byte{"login": []byte(plan.Sealed), "token": []byte(token)}
	return secret
}
