package rollout

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestWhichPoolsStart(t *testing.T) {
	a1, a2, a3, b1, b2, c1 := site("a1", old), site("a2", old), site("a3", old), site("b1", old), site("b2", old), site("c1", old)
	for name, tc := range map[string]struct {
		settings string
		pools    []Pool
		want     string
	}{
		"with no annotation all, offline ones too": {"", []Pool{a1, site("a2", old, dark), site("b1", old, refused), b2}, "a1 a2 b2"},
		"but not a held one":                       {"", []Pool{a1, site("a2", old, onHold)}, "a1"},

		"in name order, up to the cap":      {"max-in-flight=2", []Pool{a3, a1, a2}, "a1 a2"},
		"a pool in flight holds a slot":     {"max-in-flight=2", []Pool{site("a1", flying), a2, a3}, "a2"},
		"a percentage is rounded down":      {"max-in-flight=74%", []Pool{a1, a2, a3, b1}, "a1 a2"},
		"and is at least one":               {"max-in-flight=1%", []Pool{a1, a2}, "a1"},
		"a lowered cap starts none":         {"max-in-flight=1", []Pool{site("a1", flying), site("a2", flying), a3}, ""},
		"an untouched pool holds no slot":   {"max-in-flight=1", []Pool{site("a1", unready), a2}, "a2"},
		"nor does a new one":                {"max-in-flight=1", []Pool{site("a1", fresh), a2}, "a2"},
		"nor one with an unreadable stamp":  {"max-in-flight=1", []Pool{site("a1", unready, func(p *Pool) { p.Stamp = "{" }), a2}, "a2"},
		"a slot is free once that's stored": {"max-in-flight=1", []Pool{site("a1", flying, healthy), a2}, ""},

		"only the first wave":              {rings, []Pool{a1, a2, b1, c1}, "a1 a2"},
		"a wave waits for the last pool":   {rings, []Pool{site("a1", finished), site("a2", flying), b1}, ""},
		"then the next":                    {rings, []Pool{site("a1", finished), b1, b2, c1}, "b1 b2"},
		"the rest form a last wave":        {rings, []Pool{site("a1", finished), site("b1", finished), c1}, "c1"},
		"a pool is in the first it fits":   {"waves=ring=b;ring", []Pool{a1, b1}, "b1"},
		"a soak runs from the last finish": {rings + " soak=5m", []Pool{site("a1", ended(time.Hour)), site("a2", finished), b1}, ""},
		"and ends":                         {rings + " soak=1m", []Pool{site("a1", finished), b1}, "b1"},
		"a soak does not part a wave":      {rings + " soak=5m", []Pool{site("a1", finished), a2}, "a2"},
		"a hold lets its wave run":         {rings + " hold-after=1", []Pool{a1, b1}, "a1"},
		"and stops the next":               {rings + " hold-after=1", []Pool{site("a1", finished), b1}, ""},
		"until it is raised":               {rings + " hold-after=2", []Pool{site("a1", finished), b1, c1}, "b1"},

		"a timeout halts":                     {"timeout=10m", []Pool{site("a1", overdue), a2}, ""},
		"so does a Deployment's own deadline": {"timeout=10m", []Pool{site("a1", flying, stuck), a2}, ""},
		"and a refusal":                       {"timeout=10m", []Pool{site("a1", old, refused), a2}, ""},
		"and a canary that breaks later":      {rings, []Pool{site("a1", ended(time.Hour), unready), b1}, ""},
		"but not its own stamp, unobserved":   {rings, []Pool{site("a1", ended(time.Hour), unobserved), b1}, "b1"},
		"trouble of unknown age is awaited":   {"timeout=10m", []Pool{site("a1", flying, stuck, unobserved), a2}, ""},
		"a tolerated failure holds no slot":   {"max-in-flight=1 max-failed=1", []Pool{site("a1", overdue), a2, a3}, "a2"},
		"and blocks no wave":                  {rings + " max-failed=50%", []Pool{site("a1", overdue), b1}, "b1"},
		"one more failure halts":              {"max-failed=1", []Pool{site("a1", overdue), site("a2", old, refused), a3}, ""},
		"a recovery lifts the halt":           {"timeout=10m", []Pool{site("a1", overdue, healthy), a2}, "a2"},
		"so does holding the failed pool":     {"timeout=10m", []Pool{site("a1", overdue, cutOff, onHold), a2}, "a2"},

		"a new target starts at wave 1":         {rings, []Pool{site("a1", finished, oldTarget, old), b1}, "a1"},
		"with the failed pools of any wave":     {rings, []Pool{a1, b1, site("b2", overdue, oldTarget, old)}, "b2 a1"},
		"unless their wave is held":             {rings + " hold-after=1", []Pool{a1, site("b2", overdue, oldTarget, old)}, "a1"},
		"then those that are restarting anyway": {"max-in-flight=1", []Pool{a1, site("a2", flying, oldTarget, old)}, "a2"},
		"a change of replicas lifts no halt":    {rings, []Pool{site("a1", overdue, oldTarget), b1}, ""},
		"frees no slot":                         {"max-in-flight=1", []Pool{site("a1", flying, oldTarget), a2}, ""},
		"and cuts no soak short":                {rings + " soak=5m", []Pool{site("a1", finished, oldTarget), b1}, ""},

		"report rancher 30661: an offline pool blocks nothing": {rings + " max-in-flight=2", []Pool{site("a1", finished), site("a2", old, dark), b1, b2}, "b1 b2"},
		"nor does a held one":                         {rings, []Pool{site("a1", finished), site("a2", old, onHold), b1}, "b1"},
		"nor one that was cut off in flight":          {rings + " max-in-flight=1", []Pool{site("a1", finished), site("a2", overdue, cutOff, dark), b1}, "b1"},
		"a pool catches up ahead of later waves":      {rings, []Pool{site("a1", finished), a2, site("b1", finished), b2}, "a2"},
		"one that returns in flight takes its slot":   {"max-in-flight=1", []Pool{a1, site("a2", overdue, cutOff)}, ""},
		"and its stale deadline is no failure":        {"timeout=10m", []Pool{a1, site("a2", flying, resumed, stuck)}, "a1"},
		"after an offline wave, only one":             {rings, []Pool{site("a1", old, dark), b1, b2}, "b1"},
		"after an untouched wave, too":                {rings, []Pool{site("a1"), b1, b2}, "b1"},
		"and after an empty one":                      {rings, []Pool{b1, b2}, "b1"},
		"until one is done":                           {rings, []Pool{site("a1", old, dark), site("b0", finished), b1, b2}, "b1 b2"},
		"going offline before any is done is failure": {"timeout=10m", []Pool{site("a1", flying, cutOff, dark), a2}, ""},
		"even before that is stored":                  {"timeout=10m", []Pool{site("a1", flying, dark), a2}, ""},

		"a rollback needs no staging":    {"rollback-to=v2", []Pool{a1, site("a2", old, dark), site("a3", old, onHold)}, "a1 a2 a3"},
		"keeps the cap, failed first":    {rings + " max-in-flight=2 rollback-to=v2", []Pool{a1, a2, site("c1", overdue, oldTarget, old)}, "c1 a1"},
		"ignores waves, soak and holds":  {rings + " soak=1h hold-after=1 rollback-to=v2", []Pool{site("a1", finished), site("b1", old, onHold), c1}, "b1 c1"},
		"and the halt":                   {"max-in-flight=1 rollback-to=v2", []Pool{site("a1", overdue), a2}, "a2"},
		"but leaves offline pools alone": {"max-in-flight=1 rollback-to=v2", []Pool{site("a1", old, dark), a2}, "a2"},
	} {
		t.Run(name, func(t *testing.T) {
			g, in := NewWithT(t), input(t, tc.settings, tc.pools...)
			d := Decide(in)
			g.Expect(strings.Join(d.Starts, " ")).To(Equal(tc.want))
			for pool, step := range d.Steps {
				g.Expect(step.Start).To(Equal(strings.Contains(tc.want, pool)), pool)
			}
			if tc.want != "" {
				g.Expect(d.TakesSlots).To(Equal(in.Policy.Staged))
			}
		})
	}
}

// Stamps are stored in users' clusters, so these are spelled out.
func TestStamps(t *testing.T) {
	const minuteOld = `{"target":"t2","started":"2026-03-01T11:59:00Z"`
	for name, tc := range map[string]struct {
		settings string
		pool     Pool
		others   []Pool
		want     string
	}{
		"a start":                        {"soak=0s", site("a", old), nil, `{"target":"t2","started":"2026-03-01T12:00:00Z"}`},
		"an unstaged one has none":       {"", site("a", finished, oldTarget, old), nil, ""},
		"nor has a new pool":             {"soak=0s", site("a", fresh), nil, ""},
		"in flight":                      {"soak=0s", site("a", flying), nil, minuteOld + `}`},
		"first done":                     {"soak=0s", site("a", flying, healthy), nil, minuteOld + `,"finished":"2026-03-01T12:00:00Z"}`},
		"not by an old status":           {"soak=0s", site("a", flying, healthy, unobserved), nil, minuteOld + `}`},
		"a finish does not move":         {"soak=0s", site("a", finished), nil, site("a", finished).Stamp},
		"cut off":                        {"soak=0s", site("a", flying, dark), nil, minuteOld + `,"offline":true}`},
		"back, with a fresh timeout":     {"soak=0s", site("a", overdue, cutOff), nil, `{"target":"t2","started":"2026-03-01T12:00:00Z","resumed":true}`},
		"back, but with no slot":         {"max-in-flight=1", site("a", flying, cutOff), []Pool{site("b", flying)}, minuteOld + `,"offline":true}`},
		"back, and done":                 {"soak=0s", site("a", flying, cutOff, healthy), nil, minuteOld + `,"finished":"2026-03-01T12:00:00Z"}`},
		"carried over to the new target": {"soak=0s", site("a", flying, oldTarget), nil, minuteOld + `}`},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Decide(input(t, tc.settings, append(tc.others, tc.pool)...)).Steps["a"].Stamp).To(Equal(tc.want))
		})
	}
}

func TestTargetCoversRevisionAndOverrider(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Target("v1", nil)).To(Equal("2d27fbdf4e8ca207"))
	g.Expect(Target("v1", nil)).NotTo(BeElementOf(Target("v2", nil), Target("v1", []byte("x"))))
}

func TestANewPoolsRevision(t *testing.T) {
	on := func(revision string) edit { return func(p *Pool) { p.Revision = revision } }
	for name, tc := range map[string]struct {
		settings string
		others   []Pool
		want     string
	}{
		"unstaged, the target":        {"", []Pool{site("a1", old)}, "v2"},
		"its wave is open":            {rings, []Pool{site("a1", finished), site("b1", flying), site("c1", old)}, "v2"},
		"its wave is past":            {rings, []Pool{site("a1", finished), site("c1", old)}, "v2"},
		"its wave is yet to come":     {rings, []Pool{site("a1", flying), site("c1", old)}, "v1"},
		"its wave is soaking":         {rings + " soak=1h", []Pool{site("a1", finished), site("b1", old)}, "v1"},
		"its wave is held":            {rings + " hold-after=1", []Pool{site("a1", finished), site("b1", old)}, "v1"},
		"a halt":                      {rings, []Pool{site("b1", overdue), site("b2", old)}, "v1"},
		"nothing else runs":           {rings, []Pool{site("a1", overdue)}, "v2"},
		"the newest that still runs":  {rings, []Pool{site("a1", old, on("v0")), site("c1", old)}, "v1"},
		"but not one that has failed": {rings + " max-in-flight=1", []Pool{site("a1", overdue, oldTarget, old), site("c1", old, on("v0"))}, "v0"},
		"a rollback":                  {rings + " rollback-to=v2", []Pool{site("a1", old)}, "v2"},
	} {
		t.Run(name, func(t *testing.T) {
			in := input(t, tc.settings, append(tc.others, site("b9", fresh))...)
			in.History = append(in.History, "v0")
			NewWithT(t).Expect(Decide(in).Steps["b9"].Revision).To(Equal(tc.want))
		})
	}
}

func TestWhenToWake(t *testing.T) {
	for name, tc := range map[string]struct {
		settings string
		pools    []Pool
		want     time.Duration
	}{
		"never at rest":        {rings + " soak=1h", []Pool{site("a1", finished), site("b1", finished, unready)}, 0},
		"never when unstaged":  {"", []Pool{site("a1", old)}, 0},
		"never for a hold":     {rings + " soak=1h hold-after=1", []Pool{site("a1", finished), site("b1", old)}, 0},
		"at a start's timeout": {rings, []Pool{site("a1", old)}, 10 * time.Minute},
		"at the first timeout": {rings, []Pool{site("a1", flying), site("a2", began(3*time.Minute))}, 7 * time.Minute},
		"at the end of a soak": {rings + " soak=1h", []Pool{site("a1", finished), site("b1", old)}, 59 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Decide(input(t, tc.settings, tc.pools...)).Wake).To(Equal(tc.want))
		})
	}
}
