package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/plan"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// cachedKinds each have a watch of their own, which may be behind the others.
var cachedKinds = []string{"Ytsaurus", "StatefulSet", "Deployment", "DaemonSet", "ControllerRevision", "Job", "ConfigMap", "Service", "Secret", "Pod"}

// operator is one life of the controller's process: all that a crash loses.
type operator struct {
	dead  bool
	cache store
	// woken is set when a pass is due, and alarm is when one will be.
	woken bool
	alarm time.Time

	calls    []plan.Call
	token    string
	outcomes map[string]plan.Outcome
	// tried is when each call last ended.
	tried map[string]time.Time
}

// restart kills the operator and starts another.
func (s *sim) restart() {
	s.operator = &operator{cache: maps.Clone(s.objects), woken: true, outcomes: map[string]plan.Outcome{}, tried: map[string]time.Time{}}
}

// wrote records a write of the operator's, to Kubernetes or to the cluster, and reports whether it lives on.
func (s *sim) wrote(what string) bool {
	s.writes = append(s.writes, what)
	s.note("write %s", what)
	s.tell()
	if s.crashAfter != nil && s.crashAfter(what) {
		s.note("crash")
		s.operator.dead = true
	}
	return !s.operator.dead
}

// watch brings the cache up to date, but for the kinds that lag. Only an event wakes the operator.
func (s *sim) watch() {
	o := s.operator
	behind := map[string]bool{}
	for _, kind := range cachedKinds {
		behind[kind] = s.lags()
	}
	for _, objects := range []store{s.objects, o.cache} {
		for key, object := range objects {
			if live := s.objects[key]; !behind[kindOf(object)] && live != o.cache[key] {
				if o.cache[key], o.woken = live, true; live == nil {
					delete(o.cache, key)
				}
			}
		}
	}
	if !o.alarm.IsZero() && !s.now.Before(o.alarm) {
		o.woken = true
	}
}

// plans saves most of the tests' time: planning is pure, and many tests begin alike.
var plans = lru.New(400)

func (s *sim) plan(from store, yt *ytv1.Ytsaurus) (plan.Plan, error) {
	if !maps.Equal(from, s.objects) {
		return s.planAfresh(from, yt)
	}
	inputs := fmt.Sprint(string(s.history.Sum(nil)), " ", s.now.Unix(), s.overrides, component.Hash(s.operator.outcomes))
	for _, name := range slices.Sorted(maps.Keys(s.operator.outcomes)) {
		inputs += fmt.Sprint(s.operator.outcomes[name].Err)
	}
	if known, ok := plans.Get(inputs); ok {
		return known.(plan.Plan), nil
	}
	next, err := s.planAfresh(from, yt)
	if err == nil {
		plans.Add(inputs, next)
	}
	return next, err
}

func (s *sim) planAfresh(from store, yt *ytv1.Ytsaurus) (plan.Plan, error) {
	tokens := 0
	return plan.Cluster(layout.Cluster{Ytsaurus: clone(yt), Domain: layout.DefaultDomain}, plan.Observed{
		Records: byName[*appsv1.ControllerRevision](from), StatefulSets: byName[*appsv1.StatefulSet](from),
		Deployments: byName[*appsv1.Deployment](from), DaemonSets: byName[*appsv1.DaemonSet](from), Jobs: byName[*batchv1.Job](from),
		ConfigMaps: byName[*corev1.ConfigMap](from), Services: byName[*corev1.Service](from), Secrets: byName[*corev1.Secret](from),
		Pods: values(list[*corev1.Pod](from)), Overrides: s.overrides, Outcomes: maps.Clone(s.operator.outcomes),
		Now: s.now, NewToken: func() string { tokens++; return fmt.Sprint("token-", s.version, "-", tokens) },
	})
}

// reconcile is the controller's pass, with the store in place of a client.
func (s *sim) reconcile() {
	o := s.operator
	o.woken, o.alarm = false, time.Time{}
	s.passes++
	cached := get[*ytv1.Ytsaurus](o.cache, s.name)
	next, err := s.plan(o.cache, cached)
	if err == nil && next.Risky && !maps.Equal(o.cache, s.objects) {
		if cached != s.yt() {
			return
		}
		next, err = s.plan(s.objects, cached)
	}
	yt := clone(cached)
	if err != nil {
		s.report(cached, yt, err)
		return
	}

	var failures []error
	var failed []plan.Step
	for _, step := range next.Steps {
		if err := s.apply(step); o.dead {
			return
		} else if err != nil {
			failures, failed = append(failures, err), append(failed, step)
			continue
		}
		s.setConditions(cached, yt, step.Conditions...)
		condition.Remove(yt, step.Forget...)
	}
	// A call runs beside the rest of the pass, so it may take effect before the status is written.
	if s.want(next); !s.lags() {
		s.call()
	}
	if o.dead {
		return
	}
	stored := next.Store(yt, failed)
	if stored {
		s.setConditions(cached, yt, next.Conditions...)
		if next.Blocker == nil {
			s.setConditions(cached, yt, condition.True(condition.Ready, string(next.State), ""))
		}
	}
	s.wakeAfter(next.RetryAfter)
	if s.report(cached, yt, append(failures, next.Blocker)...); stored && s.yt() == yt {
		for _, event := range next.Events {
			s.note("event %s %s: %s", event.Type, event.Reason, event.Message)
		}
	}
}

func (s *sim) apply(step plan.Step) error {
	for _, object := range step.Delete {
		live := s.objects[keyOf(object)]
		if live == nil {
			continue
		}
		if live.GetUID() != object.GetUID() {
			return conflict(object)
		}
		if s.remove(live); !s.wrote("delete " + keyOf(object)) {
			return nil
		}
	}
	if err := s.applyInOrder(step.Apply); err != nil || s.operator.dead {
		return err
	}
	if step.Roll != nil {
		if err := s.patch(step.Roll.From, step.Roll.To); err != nil || !s.wrote("roll "+keyOf(step.Roll.To)) {
			return err
		}
	}
	return s.applyInOrder(step.Then)
}

func (s *sim) applyInOrder(objects []apply.Object) error {
	for _, object := range objects {
		if wrote, err := s.ensure(object); err != nil || wrote && !s.wrote(keyOf(object.Object)) {
			return err
		}
	}
	return nil
}

func (s *sim) setConditions(stored, yt *ytv1.Ytsaurus, conditions ...metav1.Condition) {
	for _, c := range conditions {
		c.ObservedGeneration = yt.Generation
		since := s.now
		if before := condition.Get(stored, c.Type); before != nil && before.Status == c.Status {
			since = before.LastTransitionTime.Time
		}
		condition.Set(yt, since, c)
	}
}

func (s *sim) wakeAfter(wait time.Duration) {
	if o := s.operator; wait > 0 && (o.alarm.IsZero() || s.now.Add(wait).Before(o.alarm)) {
		o.alarm = s.now.Add(wait)
	}
}

// report ends a pass as package scope does.
func (s *sim) report(stored, yt *ytv1.Ytsaurus, errs ...error) {
	conflicts := slices.ContainsFunc(errs, apierrors.IsConflict)
	blockers := slices.DeleteFunc(errs, func(err error) bool { return err == nil || apierrors.IsConflict(err) })
	if conflicts {
		if s.wakeAfter(time.Second); len(blockers) == 0 {
			return
		}
	}
	condition.Remove(yt, condition.Stalled)
	for _, err := range slices.Backward(blockers) {
		problem := condition.AsProblem(err)
		if problem == nil {
			s.fail("the plan fails with an error that is no Problem: %v", err)
		}
		s.wakeAfter(problem.RetryAfter)
		s.setConditions(stored, yt, problem.Condition(condition.Ready))
		if problem.Stalled {
			s.setConditions(stored, yt, condition.True(condition.Stalled, problem.Reason, "%s", err))
		}
	}
	if stored != s.yt() || equality.Semantic.DeepEqual(stored.Status, yt.Status) {
		return
	}
	s.put(yt)
	if state := s.state(); state != stateOf(stored) {
		s.note("state %s", state)
	}
	s.wrote("status")
}

// want keeps only the outcomes of the calls that a plan still has.
func (s *sim) want(next plan.Plan) {
	o, outcomes := s.operator, map[string]plan.Outcome{}
	for _, call := range next.Calls {
		if outcomes[call.Name] = o.outcomes[call.Name]; outcomes[call.Name].Digest != call.Digest {
			outcomes[call.Name] = plan.Outcome{Digest: call.Digest}
			delete(o.tried, call.Name)
		}
	}
	o.calls, o.token, o.outcomes = next.Calls, next.Token, outcomes
}

// call makes the call that has waited longest, if one is due.
func (s *sim) call() {
	o := s.operator
	due := slices.DeleteFunc(slices.Clone(o.calls), func(call plan.Call) bool {
		return o.outcomes[call.Name].Ended && (o.outcomes[call.Name].Err == nil || !o.tried[call.Name].Before(s.now))
	})
	if len(due) == 0 {
		return
	}
	call := slices.MinFunc(due, func(a, b plan.Call) int { return o.tried[a.Name].Compare(o.tried[b.Name]) })
	client := s.server.Client(o.token)
	// With no time left it makes one try, and never sleeps.
	client.Transport, client.Timeout = s, 0
	outcome := call.Make(context.Background(), client)
	if before := o.outcomes[call.Name]; !before.Ended || fmt.Sprint(before.Err) != fmt.Sprint(outcome.Err) {
		s.note("call %s: %v", call.Name, outcome.Err)
		o.woken = true
	}
	o.outcomes[call.Name], o.tried[call.Name] = outcome, s.now
}

// RoundTrip hands the operator's requests to the stand-in.
func (s *sim) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	operation, write := standin.Describe(request, body)
	whole := operation + " " + request.Header.Get("X-YT-Parameters") + string(body)
	if s.operator.dead || s.unanswered != nil && s.unanswered.MatchString(whole) {
		return nil, errors.New("the connection is refused")
	}
	request = request.WithContext(context.Background())
	request.Body = io.NopCloser(strings.NewReader(string(body)))
	response, err := s.server.RoundTrip(request)
	if write && err == nil && response.StatusCode == http.StatusOK {
		if path := pathParameter.FindStringSubmatch(whole); path != nil {
			operation += " " + path[1]
		}
		s.wrote(operation)
	}
	return response, err
}

var pathParameter = regexp.MustCompile(`\bpath="([^"]*)"`)
