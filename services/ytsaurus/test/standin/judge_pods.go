package standin

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/layout"
)

// past is what a judge remembers of a group.
type past struct {
	// served is set once a pod has been ready, and away from a stop until the group is back.
	served, away bool
	// shutDown is set while it has had no pods since maintenance left the masters alone.
	shutDown bool
	// stoppedAt is when a pod was last told to stop.
	stoppedAt int
	// doomed has the pods that have been told to.
	doomed map[types.UID]bool
	// touched are the pods from when the workload was last seen edited by hand. Whatever then replaces them is repair.
	touched []pod
}

// change is what the operator did to a group between two instants. The judge goes by what a
// workload demands of its pods, since a pod that merely vanishes may be anyone's doing.
type change struct {
	identity
	*past
	old, now group
	// stopped are the pods that must go, though the spec wants as many.
	stopped   []pod
	rewritten bool
	// broken is set if the group had no ready pod to lose.
	broken bool
}

func (j *judge) lookAtGroups(before map[string]group) {
	if j.update != nil && j.c.imaginaryNode() != "" {
		j.update.imaginary = true
	}
	for _, stem := range slices.Sorted(maps.Keys(j.groups)) {
		now := j.groups[stem]
		if j.pasts[now.identity] == nil {
			j.pasts[now.identity] = &past{doomed: map[types.UID]bool{}}
		}
		old, known := before[stem]
		ch := j.changeOf(old, now)
		if now.byHand || old.byHand {
			ch.touched = now.pods
		} else if known && !slices.ContainsFunc(old.pods, func(p pod) bool { return hasPod(ch.touched, p) && now.outdated(p) && !ch.rewritten }) {
			for _, rule := range []func(change){j.keepsToThePlan, j.followsAHealthCheck, j.sparesMasters, j.mixesNoMasters, j.startsInTurn, j.sparesCells, j.rollsWithCare, j.addsACellSafely} {
				rule(ch)
			}
		}
		j.remember(ch, known)
	}
}

func (j *judge) changeOf(old, now group) change {
	ch := change{identity: now.identity, past: j.pasts[now.identity], old: old, now: now, rewritten: old.template != now.template}
	ch.broken = !slices.ContainsFunc(old.pods, isReady) && (old.replicas > 0 || j.wishes.some(func(w *wish) bool { return w.instances(ch.identity).InstanceCount == 0 }))
	for _, p := range old.pods {
		surplus := j.wishes.some(func(w *wish) bool { return p.ordinal >= w.size(ch.identity) })
		deletedByUser := !hasPod(now.pods, p) && (old.onDelete || j.mayBeOnDelete(ch.identity))
		replaced := !now.onDelete && p.ordinal >= now.partition && now.outdated(p) && !deletedByUser
		if !ch.doomed[p.uid] && !surplus && (p.ordinal >= now.replicas || replaced) {
			ch.stopped = append(ch.stopped, p)
		}
	}
	return ch
}

func (j *judge) mayBeOnDelete(id identity) bool {
	return j.wishes.some(func(w *wish) bool { return w.strategy(id).onDelete })
}

func (j *judge) mayBeOff(id identity) bool {
	return j.wishes.some(func(w *wish) bool { return w.size(id) == 0 })
}

func (j *judge) remember(ch change, known bool) {
	maps.DeleteFunc(ch.doomed, func(uid types.UID, _ bool) bool { return !hasPod(ch.now.pods, pod{uid: uid}) })
	for _, p := range ch.now.pods {
		if hasPod(ch.stopped, p) || p.ordinal >= ch.now.replicas {
			ch.doomed[p.uid] = true
		} else if p.running && !ch.now.outdated(p) {
			// It is wanted again before Kubernetes has got to it.
			delete(ch.doomed, p.uid)
		}
	}
	if len(ch.stopped) > 0 {
		ch.stoppedAt, ch.away = j.clock, j.update != nil
	}
	spec := j.wishes.latest().instances(ch.identity)
	need := min(1, layout.MinReady(spec, ch.now.replicas))
	if ch.is(master) {
		need = quorumOf(spec, ch.now.replicas)
	}
	back := count(ch.now.pods, func(p pod) bool { return !ch.doomed[p.uid] && (p.ready || p.running && !ch.is(master)) })
	ch.away = ch.away && (ch.now.replicas == 0 || back < need)
	ch.shutDown = ch.now.replicas == 0 && (ch.shutDown || j.wishes.some(func(w *wish) bool { return w.size(identity{kind: httpProxy}) == 0 && w.shutdown != "" }))
	ch.served = ch.served || slices.ContainsFunc(ch.now.pods, isReady)

	if known && ch.rewritten && !ch.broken && j.update != nil && ch.is(scheduler, queryTracker, queueAgent, yqlAgent) {
		j.update.unmigrated[ch.kind] = true
	}
}

// forImaginaryChunks reports whether a stop is the one that needs no plan.
func (j *judge) forImaginaryChunks(ch change) bool {
	return ch.is(dataNode) && ch.now.replicas == 0 && j.update != nil && j.update.imaginary
}

func (j *judge) keepsToThePlan(ch change) {
	// Servers that sleep through a change of the masters must wake with their addresses.
	following := ch.shutDown && ch.old.image == ch.now.image
	if ch.broken || following || j.wishes.some(func(w *wish) bool { return w.allows(ch.identity) }) {
		return
	}
	switch {
	case ch.rewritten:
		j.breach(10, "%s got a new template, which the plan does not allow", ch.identity)
	case ch.old.files != nil && ch.old.filesHash != ch.now.filesHash && !maps.Equal(ch.old.files, ch.now.files):
		j.breach(10, "%s got a new config, which the plan does not allow", ch.identity)
	case len(ch.stopped) > 0 && !j.forImaginaryChunks(ch):
		j.breach(10, "pod %s was stopped, which the plan does not allow", ch.stopped[0].name)
	}
}

func (j *judge) followsAHealthCheck(ch change) {
	if !ch.is(master, tabletNode) || len(ch.stopped) == 0 || ch.broken {
		return
	}
	// With no proxy nobody can ask, and with no tablet node no bundle is healthy.
	if proxies := (identity{kind: httpProxy}); j.mayBeOff(proxies) || j.pasts[proxies] != nil && j.pasts[proxies].shutDown {
		return
	}
	questions := healthChecks
	if j.wishes.some(func(w *wish) bool { return w.shutdown == ytv1.ShutdownTablets }) {
		questions = questions[:len(questions)-1]
	}
	if missing := j.unanswered(0, questions...); missing != "" {
		j.breach(5, "pod %s was stopped with no good answer about %s in this update", ch.stopped[0].name, missing)
	}
}

func (j *judge) sparesMasters(ch change) {
	if !ch.is(master) || !ch.served || j.c.readOnly() {
		return
	}
	hot := ch.now.onDelete || j.mayBeOnDelete(ch.identity) && !slices.ContainsFunc(ch.now.pods, ch.now.outdated)
	switch {
	case len(ch.stopped) > 0:
		j.breach(1, "master %s was stopped with no read-only snapshot", ch.stopped[0].name)
	case ch.old.image != ch.now.image && !hot:
		j.breach(1, "%s got the image %s with no read-only snapshot", ch.identity, ch.now.image)
	}
}

func (j *judge) mixesNoMasters(ch change) {
	if !ch.is(master) || ch.now.onDelete || j.mayBeOnDelete(ch.identity) {
		return
	}
	for _, p := range ch.now.pods {
		if hasPod(ch.old.pods, p) {
			continue
		}
		for _, cell := range j.groups {
			for _, other := range cell.pods {
				stopping := j.pasts[cell.identity] != nil && j.pasts[cell.identity].doomed[other.uid]
				if cell.identity == ch.identity && other.version != p.version || cell.is(master) && stopping && other.image != p.image && ch.away {
					j.breach(3, "master %s started beside %s, which has another version", p.name, other.name)
					return
				}
			}
		}
	}
}

func (j *judge) startsInTurn(ch change) {
	if !ch.is(master) && ch.away && ch.old.replicas == 0 && ch.now.replicas > 0 && j.c.readOnly() {
		j.breach(4, "%s started while the masters were read-only", ch.identity)
	}
}

func (j *judge) sparesCells(ch change) {
	if j.update != nil && j.update.keepsCells {
		return
	}
	if cells := len(j.c.at("sys", "tablet_cells").children); ch.is(tabletNode) && len(ch.stopped) > 0 && !ch.broken && cells > 0 {
		j.breach(6, "tablet node %s was stopped while %d cells existed", ch.stopped[0].name, cells)
	}
}

func (j *judge) rollsWithCare(ch change) {
	if !slices.ContainsFunc(ch.stopped, isReady) || j.forImaginaryChunks(ch) {
		return
	}
	rolling := j.wishes.every(func(w *wish) bool { return w.strategy(ch.identity).rolling && w.shutdown == "" })
	down := j.down(ch)
	if rolling && j.wishes.every(func(w *wish) bool {
		spec := w.instances(ch.identity)
		return spec.InstanceCount == ch.old.replicas && down > max(1, spec.InstanceCount-layout.MinReady(spec, spec.InstanceCount))
	}) {
		j.breach(9, "the roll of %s has %d pods down, which is more than its budget", ch.identity, down)
	}
	if !j.wishes.every(func(w *wish) bool { return w.strategy(ch.identity).preChecks && w.shutdown == "" }) {
		return
	}
	for _, p := range ch.stopped {
		var missing string
		switch {
		case !p.ready:
		case ch.is(dataNode):
			missing = j.unanswered(ch.stoppedAt, chunkCounters...)
		case ch.is(execNode) && rolling:
			missing = j.unanswered(0, slotsOf(p.uid))
		}
		if missing != "" {
			j.breach(9, "pod %s was stopped with no good answer about %s", p.name, missing)
		}
	}
}

// down counts a pod that the roll has not reached only if it was already ill at the last instant.
func (j *judge) down(ch change) (n int32) {
	for ordinal := range ch.old.replicas {
		serves := func(p pod) bool { return p.ordinal == ordinal && p.ready && !ch.doomed[p.uid] }
		now := slices.ContainsFunc(ch.now.pods, func(p pod) bool { return serves(p) && !hasPod(ch.stopped, p) })
		if !now && (ordinal >= ch.now.partition || ordinal >= ch.now.replicas || !slices.ContainsFunc(ch.old.pods, serves)) {
			n++
		}
	}
	return n
}

func (j *judge) addsACellSafely(ch change) {
	tag, err := strconv.Atoi(ch.name)
	if !ch.is(master) || err != nil || ch.served || j.c.registered(tag) || ch.old.replicas > 0 || ch.now.replicas == 0 {
		return
	}
	if j.c.read(chunkRefresh) != off {
		j.breach(11, "cell %d started with chunk refresh on", tag)
	}
	id := layout.Cell{Masters: &ytv1.MastersSpec{MasterCell: ytv1.MasterCell{CellTag: tag}}}.ID()
	for _, stem := range slices.Sorted(maps.Keys(j.groups)) {
		g := j.groups[stem]
		named := strings.Contains(g.files["ytserver-master.yson"], id)
		for _, p := range g.pods {
			switch {
			case g.is(dataNode, execNode, tabletNode) && p.ready:
				j.breach(11, "cell %d started while node %s was online", tag, p.name)
			case g.is(master) && j.pasts[g.identity] != nil && j.pasts[g.identity].served && (!named || p.config != g.filesHash):
				j.breach(11, "cell %d started while master %s ran a config that does not name it", tag, p.name)
			}
		}
	}
}
