package standin

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Breach is something that the operator did, and that a real cluster might not have survived.
type Breach struct {
	Namespace string `json:"namespace"`
	// Invariant is the number of the rule in docs/sandbox.md.
	Invariant int    `json:"invariant"`
	Message   string `json:"message"`
}

func (b Breach) Error() string {
	return fmt.Sprintf("%s breaches invariant %d: %s", b.Namespace, b.Invariant, b.Message)
}

// Join returns nil if there is no breach.
func Join(breaches []Breach) error {
	var errs []error
	for _, breach := range breaches {
		errs = append(errs, breach)
	}
	return errors.Join(errs...)
}

// Breaches returns those of the cluster's namespace so far, each once.
func (c *Cluster) Breaches() []Breach { return c.judge.verdicts.of(c.judge.namespace) }

// Err joins [Cluster.Breaches].
func (c *Cluster) Err() error { return Join(c.Breaches()) }

type verdicts struct {
	mu  sync.Mutex
	all []Breach
}

// of returns all if the namespace is empty.
func (v *verdicts) of(namespace string) []Breach {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.DeleteFunc(append([]Breach{}, v.all...), func(b Breach) bool { return namespace != "" && b.Namespace != namespace })
}

func (j *judge) breach(invariant int, format string, args ...any) {
	breach := Breach{j.namespace, invariant, fmt.Sprintf(format, args...)}
	j.verdicts.mu.Lock()
	defer j.verdicts.mu.Unlock()
	if slices.Contains(j.verdicts.all, breach) {
		return
	}
	j.verdicts.all = append(j.verdicts.all, breach)
	if tell := j.c.options.OnBreach; tell != nil {
		tell(breach)
	}
}
