package proof

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/kit"
)

// thingServer is the specimen's outside system.
type thingServer struct {
	mu     sync.Mutex
	counts map[string]int
}

func (s *thingServer) do(method, name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch method {
	case http.MethodPost:
		s.counts[name]++
	case http.MethodDelete:
		delete(s.counts, name)
	}
	return s.counts[name]
}

func (s *thingServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, s.do(r.Method, path.Base(r.URL.Path)))
}

func gadget(words string) string {
	return `{apiVersion: specimen.quintet.dev/v1, kind: Gadget, metadata: {name: a, namespace: "${RUN}"}, spec: {words: {` + words + `}}}`
}

func gadgetScenario(things *thingServer) Scenario {
	return Scenario{
		Name: "gadget",
		Steps: []Step{
			Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: "${RUN}"}}`+"\n---\n"+gadget("one: a, two: b"), "data.two=b", "things .* is=1"),
			Apply(gadget("one: c"), "^ConfigMap .* data.one=c"),
			Delete(gadget(""), "!^ConfigMap", "!^things"),
		},
		Kept: []string{"data.note$"},
		Tamper: map[string]func(context.Context, *Run) error{"thing deleted": func(_ context.Context, r *Run) error {
			things.do(http.MethodDelete, r.Prefix)
			return nil
		}},
		Invariants: []func(context.Context, *Run) error{func(ctx context.Context, r *Run) error {
			live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "specimen.quintet.dev/v1", "kind": "Gadget"}}
			err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.Prefix, Name: "a"}, live)
			if err == nil && len(live.GetFinalizers()) == 0 && things.do(http.MethodGet, r.Prefix) > 0 {
				return errors.New("a thing exists that no finalizer covers")
			}
			return client.IgnoreNotFound(err)
		}},
	}
}

// bugs has, for each of the specimen's, the points that must find it and what they must say.
var bugs = []struct{ name, points, finding string }{
	{"never-takes-over", "failover/step-2", `killed the leader after write \d+(?s).*differs|step 3`},
	{"writes-at-start", "rest", `at rest after step 1, the service wrote: kubernetes: PUT .*/status`},
	{"no-deadline", "deadline/things-POST", `POST /things/\w+ has no deadline`},
	{"remembers", "crash/2$", `killed after write 2, things: POST(?s).*\+1 things \$\{RUN\} is=2`},
	{"blind-retry", "lost-reply/2$", `lost the reply to write 2, things: POST(?s).*\+1 things \$\{RUN\} is=2`},
	{"hot-loop", "refusals/3", `a hot loop`},
	{"gives-up", "refusals/3", `-1 Gadget .*Ready`},
	{"deletes-by-name", "stale/children", `deleted something of the new object: kubernetes: DELETE .*/configmaps/a`},
	{"no-watch", "drift/ConfigMap", `after editing data\.(one|two): it is "edit`},
	{"no-watch", "drift/thing-deleted", `-1 things \$\{RUN\} exists=true`},
	{"drops-labels", "drift/ConfigMap", `a label that another manager owns was removed`},
	{"overwrites-kept", "drift/ConfigMap", `data.note: the field is to be kept`},
	{"never-removes", "history", `-1 ConfigMap \$\{RUN\}/a data.two=b`},
	{"one-worker", "isolation/writes-hang", `a broken object holds up another`},
	{"late-finalizer", "crash/1$", `invariant 1 broke at write 1 \(things: POST`},
}

func TestEachCheckFindsItsBug(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	program := filepath.Join(t.TempDir(), "specimen")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", program, "./internal/specimen").CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(output))
	sandbox, err := kit.Start(ctx, kit.Options{CRDs: []string{"test/kit/proof/internal/specimen/install.yaml"}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(sandbox.Stop()).To(Succeed()) })
	things := &thingServer{counts: map[string]int{}}
	server := httptest.NewServer(things)
	t.Cleanup(server.Close)

	sound := Subject{
		Sandbox: sandbox, Service: "specimen", Program: program, Args: []string{"--things=" + server.URL},
		Ready: []string{"Gadget"}, Deadline: 10 * time.Second,
		Systems: []System{{Name: "things", URL: server.URL, State: func(_ context.Context, r *Run) (map[string]any, error) {
			if count := things.do(http.MethodGet, r.Prefix); count > 0 {
				return map[string]any{r.Prefix: count}, nil
			}
			return nil, nil
		}}},
	}

	// These mostly wait for what never comes, so they run together.
	reports := make([]report, len(bugs))
	var soundReport report
	var group errgroup.Group
	group.SetLimit(8)
	group.Go(func() error {
		// The sound controller must pass the very points that find the bugs.
		points := "failover/step-2"
		for _, bug := range bugs {
			points += "|" + bug.points
		}
		soundReport = prove(ctx, sound, []Scenario{gadgetScenario(things)}, selection{seed: 1, only: regexp.MustCompile(points)}, t.Logf)
		return nil
	})
	var spaced, spacedFaulty, given report
	group.Go(func() error {
		scenario, faulty, crashes := gadgetScenario(things), sound, selection{seed: 1, only: regexp.MustCompile("crash|drift/ConfigMap")}
		scenario.Spacing, faulty.Args, faulty.Patience = 2, []string{sound.Args[0], "--bug=remembers"}, 12*time.Second
		spaced = prove(ctx, sound, []Scenario{scenario}, crashes, t.Logf)
		spacedFaulty = prove(ctx, faulty, []Scenario{scenario}, crashes, t.Logf)
		scenario.Steps[0] = scenario.Steps[0].Given()
		given = prove(ctx, sound, []Scenario{scenario}, crashes, t.Logf)
		return nil
	})
	for i, bug := range bugs {
		group.Go(func() error {
			faulty := sound
			faulty.Args, faulty.Patience = []string{sound.Args[0], "--bug=" + bug.name}, 12*time.Second
			reports[i] = prove(ctx, faulty, []Scenario{gadgetScenario(things)}, selection{seed: 1, only: regexp.MustCompile(bug.points)}, t.Logf)
			return nil
		})
	}
	g.Expect(group.Wait()).To(Succeed())

	t.Run("none", func(t *testing.T) {
		for _, failure := range soundReport.failures {
			t.Error(failure)
		}
		NewWithT(t).Expect([]int{soundReport.points, soundReport.missed}).To(Equal([]int{12, 0}))
	})
	t.Run("two runs strike at every write", func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(spaced.failures).To(BeEmpty())
		g.Expect(spaced.points - spaced.missed).To(BeNumerically(">", 6))
		g.Expect(spacedFaulty.failures).To(ContainElement(MatchRegexp(`crash/2-of-2 failed(?s).*killed after write 2, things: POST.*\+1 things \S+ is=[2-9]`)))
	})
	t.Run("a given step has no fault point", func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(given.failures).To(BeEmpty())
		// The first step has a child and at least four writes: finalizer, thing, ConfigMap and status.
		g.Expect(given.points).To(And(BeNumerically(">", 0), BeNumerically("<", spaced.points-3)))
	})
	for i, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			NewWithT(t).Expect(reports[i].failures).To(ConsistOf(And(
				MatchRegexp(bug.finding), ContainSubstring("seed 1"), ContainSubstring("replay: make prove SERVICES=specimen SEED=1 POINTS='^gadget/"))))
		})
	}
}
