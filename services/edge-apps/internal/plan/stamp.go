package plan

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/openyurt/v1beta1"
	"quintet.dev/services/edge-apps/internal/workload"
)

// Annotations on workloads. They are stored in users' clusters: keep their meaning.
const (
	// RenderedAnnotation is a hash of the pod template, without its stamp.
	RenderedAnnotation = "quintet.dev/rendered"
	// StampAnnotation is the stamp, as JSON, so that a hand edit to it can be undone.
	StampAnnotation = "quintet.dev/pod-stamp"
	// ReplicasAnnotation is the replica count that was last rendered.
	ReplicasAnnotation = "quintet.dev/replicas"
	// DriftedAnnotation marks a workload that was taken over with another spec than ours.
	DriftedAnnotation = "quintet.dev/drifted"
	// ResyncAnnotation on an app, given a new value, brings its drifted workloads into
	// line. Each of those has the value that the app had when it was marked.
	ResyncAnnotation = "quintet.dev/resync"
)

// hashVersion changes if the same spec ever gets another hash. A workload with a hash
// of another version is compared by value instead, so that an upgrade restarts nothing.
const hashVersion = "v1-"

// unfinished stands for the hash on a workload that was taken over in the middle of a
// change, and has yet to get its turn. Being no hash, it has it compared by value.
const unfinished = "unfinished"

// stamp is the part of a pod template that is not worth a restart by itself: it
// stays as it is until the pods restart anyway.
type stamp struct {
	Revision    *string             `json:"revision,omitempty"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// fresh is the stamp of pods that start now.
func (r rendering) fresh() stamp {
	return stamp{Revision: &r.revision, Tolerations: tolerationsFor(r.taints)}
}

func recordedHash(live workload.Workload) string {
	if hash := live.GetAnnotations()[RenderedAnnotation]; strings.HasPrefix(hash, hashVersion) {
		return hash
	}
	return ""
}

// stampOf returns a live workload's stamp: as recorded, or else as its pods have it.
func (a *App) stampOf(live workload.Workload, r rendering) stamp {
	var recorded stamp
	if json.Unmarshal([]byte(live.GetAnnotations()[StampAnnotation]), &recorded) == nil {
		return recorded
	}
	var found stamp
	if name, ok := live.Pod().Labels[v1beta1.RevisionLabel]; ok {
		found.Revision = &name
	}
	if a.Daemon == nil {
		return found
	}
	tolerations := live.Pod().Spec.Tolerations
	for _, t := range tolerations[min(len(tolerations), len(r.Pod().Spec.Tolerations)):] {
		if t.Key != "" && t == (corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpExists, Effect: t.Effect}) {
			found.Tolerations = append(found.Tolerations, t)
		}
	}
	return found
}

// stamped returns the finished workload.
func (r rendering) stamped(s stamp) workload.Template {
	w := r.Clone()
	if s.Revision != nil {
		w.Pod().Labels[v1beta1.RevisionLabel] = *s.Revision
	}
	w.Pod().Spec.Tolerations = slices.Concat(w.Pod().Spec.Tolerations, s.Tolerations)
	metav1.SetMetaDataAnnotation(w.Meta(), StampAnnotation, string(workload.Marshal(s)))
	metav1.SetMetaDataAnnotation(w.Meta(), RenderedAnnotation, r.hash)
	r.recordReplicas(w.Meta())
	return w
}

func (r rendering) recordReplicas(meta *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(meta, ReplicasAnnotation, strconv.Itoa(int(r.Replicas())))
}
