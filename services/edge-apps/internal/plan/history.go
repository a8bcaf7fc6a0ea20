package plan

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/revision"
)

// history is an app's revisions, decoded when they are first needed.
type history struct {
	app *App
	// names has the newest first, which is the spec's, whether or not it is stored yet.
	names    []string
	data     map[string][]byte
	versions map[string]version
}

func (a *App) historyOf(spec string, all []appsv1.ControllerRevision) *history {
	h := &history{app: a, names: []string{spec}, data: map[string][]byte{}, versions: map[string]version{spec: a.spec(spec)}}
	for _, r := range slices.Backward(revision.Owned(a, all)) {
		if r.Name != spec {
			h.names, h.data[r.Name] = append(h.names, r.Name), r.Data.Raw
		}
	}
	return h
}

// version is false for a revision that is missing, unreadable, or of another kind of workload.
func (h *history) version(name string) (version, bool) {
	if v, ok := h.versions[name]; ok {
		return v, true
	}
	v, ok := h.app.kind.decode(h.data[name])
	if !ok || v.template.Kind() != h.app.Template.Kind() {
		return version{}, false
	}
	v.name = name
	h.versions[name] = v
	return v, true
}

// StoredIn reports whether the revision of the app's spec is among these, as it should be.
func (a *App) StoredIn(revisions []appsv1.ControllerRevision) bool {
	return !revision.Find(a.history(), revisions).Write
}

// RevisionNames returns those of the app's stored revisions, newest first.
func (a *App) RevisionNames(seen Seen) []string {
	var names []string
	for _, r := range slices.Backward(revision.Owned(a, seen.Revisions)) {
		names = append(names, r.Name)
	}
	return names
}

// nameRunningRevisions corrects which revision each pending pool is said to run, since new
// pools and rollbacks are sent there. Its pods' label may be one that OpenYurt left stale,
// or be older than a change of replicas, which going back must not undo.
func (p *Plan) nameRunningRevisions() {
	if !p.Staged() {
		return
	}
	byLabel := map[string]string{}
	for i, step := range p.Steps {
		if !step.Pending || recordedHash(step.Live) == "" {
			continue
		}
		member := &p.input.Pools[i]
		if _, known := byLabel[member.Revision]; !known {
			byLabel[member.Revision] = p.runningRevision(step, member.Revision)
		}
		member.Revision = byLabel[member.Revision]
	}
}

// runningRevision returns the newest revision that gives a pool the pods that it has, or else label.
func (p *Plan) runningRevision(step Step, label string) string {
	runs := func(name string) (version, bool) {
		v, ok := p.history.version(name)
		if !ok {
			return v, false
		}
		r, err := p.App.render(v, step.Pool, p.Overrider)
		return v, err == nil && r.hash == recordedHash(step.Live)
	}
	labelled, trusted := runs(label)
	for _, name := range p.history.names {
		// One pool stands for all with its label, so other pools' tweaks must not differ either.
		if v, ok := runs(name); ok && (!trusted || reflect.DeepEqual(podTweaks(v), podTweaks(labelled))) {
			return name
		}
	}
	return label
}

// podTweaks returns a version's tweaks without their replicas.
func podTweaks(v version) []map[string]any {
	var tweaks []v1beta1.WorkloadTweak
	for _, t := range v.tweaks {
		if t.Tweaks.Replicas = nil; len(t.Tweaks.ContainerImages)+len(t.Tweaks.Patches) > 0 {
			tweaks = append(tweaks, t)
		}
	}
	return revision.TweaksContent(tweaks)
}
