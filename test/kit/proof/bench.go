package proof

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// bench is what all runs of one scenario share.
type bench struct {
	Subject
	scenario Scenario
	// first is the first step that is not given.
	first    int
	seed     uint64
	env      []string
	volatile []*regexp.Regexp
	// scrubbed has, by a line, that line with what is volatile taken out.
	scrubbed sync.Map
	// client is an administrator's, and account is the service's way to the API server.
	client  client.Client
	account http.RoundTripper
	// kinds make up the state, and cache holds them. The status counts in groups alone.
	kinds  []schema.GroupVersionKind
	groups []string
	cache  cache.Cache

	// What the clean run saw: the state after each step, its calls, and the objects that
	// the service made in step first.
	states   []snapshot
	calls    []recordedCall
	children []string
}

// recordedCall is a call of the clean run, scrubbed.
type recordedCall struct {
	name         string
	outside      bool
	step, number int
}

// newBenches prepares the runs. They share a cache, which lives until ctx ends.
func newBenches(ctx context.Context, subject Subject, scenarios []Scenario, seed uint64) ([]*bench, error) {
	shared, err := cache.New(subject.Sandbox.Config, cache.Options{})
	if err != nil {
		return nil, err
	}
	var benches []*bench
	for _, scenario := range scenarios {
		b, err := newBench(ctx, subject, scenario, seed)
		if err != nil {
			return nil, err
		}
		b.cache, benches = shared, append(benches, b)
		for _, kind := range b.kinds {
			example := &unstructured.Unstructured{}
			example.SetGroupVersionKind(kind)
			if _, err := shared.GetInformer(ctx, example); err != nil {
				return nil, err
			}
		}
	}
	go shared.Start(ctx) //nolint:errcheck // It fails only if it is started twice.
	shared.WaitForCacheSync(ctx)
	return benches, ctx.Err()
}

func newBench(ctx context.Context, subject Subject, scenario Scenario, seed uint64) (*bench, error) {
	if len(scenario.Steps) == 0 || scenario.Steps[0].delete {
		return nil, fmt.Errorf("scenario %s must start with an Apply", scenario.Name)
	}
	b := &bench{Subject: subject, scenario: scenario, seed: seed, volatile: compile(slices.Concat(alwaysVolatile, subject.Volatile)...)}
	if b.first = slices.IndexFunc(scenario.Steps, func(s Step) bool { return !s.given }); b.first < 0 {
		return nil, fmt.Errorf("scenario %s has no step that is not given", scenario.Name)
	}
	b.ShardLabel = cmp.Or(b.ShardLabel, "quintet.dev/shard")
	b.Patience, b.Deadline = cmp.Or(b.Patience, cleanPatience), cmp.Or(b.Deadline, time.Minute)
	program, env := b.Sandbox.Command(b.Service)
	b.Program, b.env = cmp.Or(b.Program, program), env
	if program != "" {
		if err := b.Sandbox.StartService(ctx, b.Service, "--watch-filter", "only-webhooks"); err != nil {
			return nil, err
		}
	}

	kubeconfig, err := b.Sandbox.ServiceKubeconfig(ctx, b.Service)
	if err != nil {
		return nil, err
	}
	account, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	// A dialer of its own keeps it off the checks' connection. The runs' watches reach a connection's
	// limit of streams, and there the API server may reset one: a service tries again, a check does not.
	account.Dial = (&net.Dialer{}).DialContext
	if b.account, err = rest.TransportFor(account); err != nil {
		return nil, err
	}
	if b.client, err = b.Sandbox.NewClient(); err != nil {
		return nil, err
	}
	return b, b.findKinds(ctx, account)
}

// findKinds takes the scenario's own kinds, and every kind that the service may write.
func (b *bench) findKinds(ctx context.Context, account *rest.Config) error {
	add := func(kind schema.GroupVersionKind) {
		if !slices.ContainsFunc(b.kinds, func(known schema.GroupVersionKind) bool { return known.GroupKind() == kind.GroupKind() }) {
			b.kinds = append(b.kinds, kind)
		}
		if slices.Contains(b.Ready, kind.Kind) {
			b.groups = append(b.groups, kind.Group)
		}
	}
	for _, step := range b.scenario.Steps {
		objects, err := decode(strings.ReplaceAll(step.manifests, placeholder, "run"))
		if err != nil {
			return fmt.Errorf("scenario %s: %w", b.scenario.Name, err)
		}
		for _, o := range objects {
			add(o.GroupVersionKind())
		}
	}

	asService, err := client.New(account, client.Options{})
	if err != nil {
		return err
	}
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: "default"}}
	if err := asService.Create(ctx, review); err != nil {
		return err
	}
	for _, rule := range review.Status.ResourceRules {
		writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return !slices.Contains([]string{"get", "list", "watch"}, verb) })
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				resource, _, _ = strings.Cut(resource, "/")
				if !writes || len(rule.ResourceNames) > 0 || resource == "events" || resource == "leases" || strings.HasSuffix(resource, "reviews") {
					continue
				}
				// A kind that the cluster lacks has no objects.
				if kind, err := b.client.RESTMapper().KindFor(schema.GroupVersionResource{Group: group, Resource: resource}); err == nil {
					add(kind)
				}
			}
		}
	}
	return nil
}

// writes returns the clean run's effective writes.
func (b *bench) writes() []recordedCall {
	writes := slices.DeleteFunc(slices.Clone(b.calls), func(c recordedCall) bool { return c.number == 0 })
	slices.SortFunc(writes, func(a, b recordedCall) int { return a.number - b.number })
	return writes
}
