// Package inspect is the contract between a service and the commands that look at a live
// cluster: plan, why, status and check. Nothing in it writes. It knows of outside systems
// only what status and annotations record, and it never fetches a Secret's values.
package inspect

import (
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Service is what one service tells the command line.
type Service struct {
	Name string
	// Kinds has an empty object of each kind that status lists and why explains, in the
	// version that the service reads.
	Kinds []client.Object
	// Plan returns what the service would do once [Cluster.Proposals] are applied. They may
	// be of any kind, so it picks those that it reads, and plans for each object of its
	// own that they affect. It leaves out the proposals themselves. An error is a refusal,
	// or a read that failed.
	Plan func(context.Context, *Cluster) (Plan, error)
	// Why returns the tree beneath an object of one of Kinds.
	Why func(context.Context, *Cluster, client.Object) (Node, error)
	// Summary says how an object of one of Kinds stands, from that object alone. Most of it
	// comes from [Summarize].
	Summary func(client.Object) Summary
	// Check says what the service would do with what the original operator has left, in a
	// namespace or, for "", in all. The service need not be installed, nor all its CRDs.
	Check func(ctx context.Context, cluster *Cluster, namespace string) ([]Finding, error)
}

// Ref names an object, or a thing outside Kubernetes.
type Ref struct {
	// System is empty for Kubernetes, or else a lower-case DNS label such as "aws".
	System    string `json:"system,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string {
	return strings.TrimSpace(r.System + " " + r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/"))
}

// Summary is an object's line in status.
type Summary struct {
	State   State  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Progress is set if the object has parts that can be counted.
	Progress *Progress `json:"progress,omitempty"`
}

// Progress is how far a rollout or an update has come.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
	// Unit is a plural, such as "pools" or "steps".
	Unit string `json:"unit"`
}

// Verdict is what a takeover would do with something.
type Verdict string

// The verdicts, from the mildest.
const (
	// Served is already Quintet's.
	Served Verdict = "served"
	// Adopted is taken over as it runs: nothing restarts and nothing is replaced.
	Adopted Verdict = "adopted"
	// Unchecked cannot be judged from Kubernetes, or with the user's rights.
	Unchecked Verdict = "unchecked"
	// Ignored is a field or a kind that has no effect in Quintet.
	Ignored Verdict = "ignored"
	// Changed is made, altered, restarted or deleted by the takeover.
	Changed Verdict = "changed"
	// Refused is not served until a person acts.
	Refused Verdict = "refused"
)

// Finding is one line of check.
type Finding struct {
	// Ref is the user's object. It may have several findings.
	Ref
	Verdict Verdict `json:"verdict"`
	// Message names the part or field, and any cure.
	Message string `json:"message"`
}
