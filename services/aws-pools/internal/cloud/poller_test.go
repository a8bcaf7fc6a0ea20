package cloud

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"quintet.dev/services/aws-pools/internal/identity"
)

// account answers the batched reads, 100 things a page at most, and counts its calls.
type account struct {
	mu sync.Mutex
	// sizes has the groups. Each has a template of the same name, at version 1 plus its entry in versions.
	sizes, versions map[string]int
	calls           map[string]int
	// refusal is the code with which Auto Scaling refuses, if it does.
	refusal string
}

func (a *account) edit(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
}

func (a *account) takeCalls() (calls map[string]int) {
	a.edit(func() { calls, a.calls = a.calls, map[string]int{} })
	return calls
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	action := r.FormValue("Action")
	a.calls[action]++
	page := func(parameter string, item func(name string) string) (items, next string) {
		var found []string
		for i := 1; r.FormValue(parameter+strconv.Itoa(i)) != ""; i++ {
			if name := r.FormValue(parameter + strconv.Itoa(i)); a.sizes[name] > 0 {
				found = append(found, item(name))
			}
		}
		from, _ := strconv.Atoi(r.FormValue("NextToken"))
		if found = found[from:]; len(found) > 100 {
			found, next = found[:100], strconv.Itoa(from+100)
		}
		return strings.Join(found, ""), next
	}
	switch {
	case action == "DescribeLaunchTemplates":
		items, next := page("Filter.1.Value.", func(name string) string {
			return fmt.Sprintf("<item><launchTemplateName>%s</launchTemplateName><latestVersionNumber>%d</latestVersionNumber></item>", name, 1+a.versions[name])
		})
		fmt.Fprintf(w, "<Response><launchTemplates>%s</launchTemplates><nextToken>%s</nextToken></Response>", items, next)
	case a.refusal != "":
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>No.</Message></Error></ErrorResponse>", a.refusal)
	default:
		// AWS promises no order, so each reply has another.
		instances := "<member><InstanceId>i-1</InstanceId></member><member><InstanceId>i-2</InstanceId></member>"
		if a.calls[action]%2 == 0 {
			instances = "<member><InstanceId>i-2</InstanceId></member><member><InstanceId>i-1</InstanceId></member>"
		}
		items, next := page("AutoScalingGroupNames.member.", func(name string) string {
			return fmt.Sprintf("<member><AutoScalingGroupName>%s</AutoScalingGroupName><MaxSize>%d</MaxSize><Instances>%s</Instances></member>", name, a.sizes[name], instances)
		})
		fmt.Fprintf(w, "<Response><%sResult><AutoScalingGroups>%s</AutoScalingGroups><NextToken>%s</NextToken></%[1]sResult></Response>", action, items, next)
	}
}

// polling steps a poller by hand, so that no test waits for a clock.
type polling struct {
	*account
	*WithT

	ctx      context.Context
	sessions *Sessions
	poller   *Poller
	tick     uint64
	woken    []string
}

func newPolling(t *testing.T) *polling {
	a := &account{sizes: map[string]int{}, versions: map[string]int{}, calls: map[string]int{}}
	serve(t, a)
	return &polling{account: a, WithT: NewWithT(t), ctx: t.Context(), sessions: NewSessions(nil), poller: NewPoller(time.Minute)}
}

func (p *polling) session(key string) *Session {
	session, err := p.sessions.Get(p.ctx, identity.Chain{Key: &identity.Key{ID: key, Secret: "dummy"}}, "us-east-1")
	p.Expect(err).NotTo(HaveOccurred())
	return session
}

func (p *polling) pass(pool string, read func(context.Context)) {
	ctx, reads := WithReads(p.ctx)
	read(ctx)
	p.poller.Follow(pool, reads, func() { p.woken = append(p.woken, pool) })
}

func (p *polling) readGroup(s *Session, name string) func(context.Context) {
	return func(ctx context.Context) { p.Expect(s.describeGroup(ctx, name)).Error().NotTo(HaveOccurred()) }
}

// advance returns the pools that are woken in that time.
func (p *polling) advance(d time.Duration) []string {
	p.woken = nil
	for range d / p.poller.tick {
		var reads sync.WaitGroup
		p.tick++
		p.poller.poll(p.ctx, p.tick, &reads)
		reads.Wait()
	}
	return p.woken
}

func TestFiveHundredPoolsAtRestCostTenCallsAPollAndOnlyChangesWake(t *testing.T) {
	p := newPolling(t)
	s := p.session("a")
	var names []string
	for i := range 500 {
		names = append(names, fmt.Sprintf("pool-%03d", i))
		p.edit(func() { p.sizes[names[i]] = 1 })
	}
	// A thousand first reads would wait for the limiter, so the passes take their answers from two batches.
	allGroups, err := s.describeGroups(p.ctx, names)
	p.Expect(allGroups, err).To(HaveLen(500))
	allTemplates, err := s.describeTemplates(p.ctx, names)
	p.Expect(allTemplates, err).To(HaveLen(500))
	for _, name := range names {
		p.pass(name, func(ctx context.Context) {
			p.Expect(watchedAt(ctx, subject{s, groups, name}, answer(allGroups[name]))).NotTo(BeNil())
			p.Expect(watchedAt(ctx, subject{s, templates, name}, answer(allTemplates[name]))).NotTo(BeNil())
		})
	}
	p.takeCalls()

	p.Expect(p.advance(time.Minute)).To(BeEmpty())
	p.Expect(p.takeCalls()).To(Equal(map[string]int{"DescribeAutoScalingGroups": 5, "DescribeLaunchTemplates": 5}))

	p.edit(func() { p.sizes["pool-007"], p.versions["pool-399"], p.sizes["pool-499"] = 2, 1, 0 })
	p.Expect(p.advance(2 * time.Minute)).To(ConsistOf("pool-007", "pool-399", "pool-499"))
}

func answer[T any](value T) func(context.Context) (T, error) {
	return func(context.Context) (T, error) { return value, nil }
}

// Cluster API Provider AWS's issue 5323.
func TestNewInstancesDoNotReachKubernetesMinutesLate(t *testing.T) {
	p := newPolling(t)
	s := p.session("a")
	p.pass("resting", p.readGroup(s, "resting"))
	for _, name := range []string{"busy-1", "busy-2"} {
		p.pass(name, func(ctx context.Context) { p.readGroup(s, name)(ctx); Busy(ctx) })
	}
	p.takeCalls()
	// The change comes before the first poll, and to groups that the passes did not find.
	p.edit(func() { p.sizes["resting"], p.sizes["busy-1"] = 1, 1 })
	p.Expect(p.advance(BusyInterval)).To(ConsistOf("busy-1"))
	p.Expect(p.takeCalls()).To(Equal(map[string]int{"DescribeAutoScalingGroups": 1}))
	p.Expect(p.advance(time.Minute - BusyInterval)).To(ConsistOf("resting"))
}

func TestIdentitiesShareNoRead(t *testing.T) {
	p := newPolling(t)
	p.pass("first", p.readGroup(p.session("a"), "group"))
	p.pass("second", p.readGroup(p.session("a"), "group"))
	p.pass("other", p.readGroup(p.session("b"), "group"))
	p.takeCalls()
	p.Expect(p.advance(time.Minute)).To(BeEmpty())
	p.Expect(p.takeCalls()).To(Equal(map[string]int{"DescribeAutoScalingGroups": 2}))
}

func TestSingleReadsAreSeldomAndEndWithTheirPool(t *testing.T) {
	p := newPolling(t)
	s, value, reads := p.session("a"), "ACTIVE", 0
	read := func(ctx context.Context) {
		p.Expect(watched(ctx, s, "profile", func(context.Context) (string, error) { reads++; return value, nil })).To(Equal(value))
	}
	p.pass("pool", read)
	p.Expect(p.advance(10 * time.Minute)).To(BeEmpty())
	p.Expect(reads).To(Equal(3))
	value = "DELETING"
	p.Expect(p.advance(5 * time.Minute)).To(ConsistOf("pool"))

	p.pass("pool", read)
	p.pass("pool", func(context.Context) {})
	reads = 0
	p.Expect(p.advance(10 * time.Minute)).To(BeEmpty())
	p.Expect(reads).To(BeZero())
}

func TestAFailingPollWakesPoolsOnlyIfItLasts(t *testing.T) {
	p := newPolling(t)
	p.edit(func() { p.sizes["pool"] = 1 })
	p.pass("pool", p.readGroup(p.session("a"), "pool"))
	for _, refusal := range []string{"AccessDenied", "", "AccessDenied"} {
		p.edit(func() { p.refusal = refusal })
		p.Expect(p.advance(2 * time.Minute)).To(BeEmpty())
	}
	p.Expect(p.advance(time.Minute)).To(ConsistOf("pool"))
}

func TestThrottlingWakesNobody(t *testing.T) {
	p := newPolling(t)
	s, calls := p.session("a"), 0
	p.pass("pool", func(ctx context.Context) {
		p.Expect(watched(ctx, s, "role", func(context.Context) (string, error) {
			if calls++; calls > 1 {
				return "", &Error{Code: "Throttling"}
			}
			return "role", nil
		})).To(Equal("role"))
	})
	p.Expect(p.advance(time.Hour)).To(BeEmpty())
	p.Expect(calls).To(BeNumerically(">", 1+patience))
}

func TestOnlyAChangeCountsAsAWrite(t *testing.T) {
	p := newPolling(t)
	s := p.session("a")
	ctx, _ := WithReads(p.ctx)
	p.readGroup(s, "pool")(ctx)
	p.Expect(Wrote(ctx)).To(BeFalse())
	p.Expect(s.DeleteGroup(ctx, "pool")).To(Succeed())
	p.Expect(Wrote(ctx)).To(BeTrue())
}
