package nodegroup

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
)

// Annotations that the service writes on a pool, beside those of package plan.
const (
	// NamesAnnotation holds [Names] as JSON.
	NamesAnnotation = "quintet.dev/aws-names"
	// ProgressAnnotation holds [Progress] as JSON, for as long as a roll is owed.
	ProgressAnnotation = "quintet.dev/rolling"
)

// Names are those of a pool's resources. They are stored before either is made: the
// template's comes from a control plane that may be gone by the time of deletion.
type Names struct {
	Nodegroup string `json:"nodegroup"`
	Template  string `json:"launchTemplate,omitempty"`
}

// RecordedNames takes a damaged record for none.
func RecordedNames(pool *infrav1.AWSManagedMachinePool) (names Names, ok bool) {
	err := json.Unmarshal([]byte(pool.Annotations[NamesAnnotation]), &names)
	return names, err == nil && names.Nodegroup != ""
}

// Encode returns the annotation's value.
func (n Names) Encode() string { return encode(n) }

// Progress is how far a roll has come.
type Progress struct {
	// Hash is what the inputs have been since that time.
	Hash  string    `json:"hash"`
	Since time.Time `json:"since"`
	// From is what the nodes ran when the roll came to be owed. It is zero for a new node group.
	From resource.NodegroupVersion `json:"from,omitzero"`
	// Attempt is the last update that was asked for, perhaps for earlier inputs.
	Attempt Attempt `json:"attempt,omitzero"`
}

// Attempt is one version update. It is stored before the call, and again with the ID.
type Attempt struct {
	Hash    string                    `json:"hash"`
	From    resource.NodegroupVersion `json:"from"`
	To      resource.NodegroupVersion `json:"to"`
	Started time.Time                 `json:"started"`
	ID      string                    `json:"id,omitempty"`
	// Failed is when the update was first seen to have failed.
	Failed time.Time `json:"failed,omitzero"`
	Why    string    `json:"why,omitempty"`
}

// RecordedProgress takes a damaged record for none.
func RecordedProgress(pool *infrav1.AWSManagedMachinePool) (p Progress, ok bool) {
	if json.Unmarshal([]byte(pool.Annotations[ProgressAnnotation]), &p) != nil || p.Hash == "" {
		return Progress{}, false
	}
	return p, true
}

// Started returns the annotation's value once EKS has accepted the attempt under that ID.
func (p Progress) Started(id string, now time.Time) string {
	p.Attempt.ID, p.Attempt.Started = id, stamp(now)
	return encode(p)
}

// stamp returns a time that comes back from JSON as it went in.
func stamp(now time.Time) time.Time { return now.UTC().Truncate(time.Millisecond) }

// hashVersion starts every roll hash. If what is hashed changes, this must too: a record
// of another version counts as none, so an upgrade rolls nothing.
const hashVersion = "v1-"

// rollHash sums up the inputs whose change replaces nodes. The roll annotation has a part
// of its own, since only it asks for an update of nodes that already are as wanted.
func (w Wanted) rollHash() string {
	var hash string
	switch {
	case w.Template != nil:
		hash = plan.RollHash(w.Template.Data, w.Template.Data.UserDataHash)
	case w.Minor != nil:
		hash = hashVersion + digest(minorText(w.Minor)+" "+w.Release)
	default:
		hash = hashVersion + digest(" "+w.Release)
	}
	if w.Roll != "" {
		hash += "." + digest(w.Roll)
	}
	return hash
}

// comparableHashes is false on first sight, and after an upgrade that changes the hash.
func comparableHashes(rolled, wanted string) bool {
	version, _, _ := strings.Cut(wanted, "-")
	return strings.HasPrefix(rolled, version+"-")
}

// rollAsked reports whether the roll annotation changed between two hashes.
func rollAsked(rolled, wanted string) bool {
	_, before, _ := strings.Cut(rolled, ".")
	_, after, _ := strings.Cut(wanted, ".")
	return before != after
}

func digest(text string) string { return plan.Hash([]byte(text))[:32] }

// encode is for this package's own plain values, which always encode.
func encode[T Names | Progress | Attempt](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func describe(v resource.NodegroupVersion) string {
	switch {
	case v.TemplateID != "":
		return fmt.Sprintf("version %d of launch template %s", v.TemplateVersion, v.TemplateID)
	case v.Release != "":
		return fmt.Sprintf("Kubernetes %s, release %s", v.Kubernetes, v.Release)
	}
	return "Kubernetes " + v.Kubernetes
}
