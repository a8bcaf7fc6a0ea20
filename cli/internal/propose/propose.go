// Package propose works out what kubectl apply would store, and stores nothing.
package propose

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/cli/internal/live"
	"quintet.dev/cli/internal/manifest"
	"quintet.dev/shared/inspect"
)

// parallel is how many documents are tried at once.
const parallel = 8

// Options are kubectl apply's flags of the same names.
type Options struct {
	ServerSide     bool
	ForceConflicts bool
	FieldManager   string
}

// entry is one document, and what becomes of it.
type entry struct {
	manifest.Document
	// unserved is set if the kind's CRD is among the documents, and not yet in the cluster.
	unserved bool

	// before is nil for a new object, and after for one that is left out.
	before, after *unstructured.Unstructured
	warnings      []string
	// untried says why the API server could not be asked, if it could not.
	untried string
}

func (e *entry) ref() inspect.Ref {
	return inspect.Ref{Kind: e.Object.GetKind(), Namespace: e.Object.GetNamespace(), Name: e.Object.GetName()}
}

func (e *entry) kind() schema.GroupKind { return e.Object.GroupVersionKind().GroupKind() }

func (e *entry) blame(err error) error {
	if _, placed := errors.AsType[placedError](err); err == nil || placed {
		return err
	}
	place := e.Source
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) {
		if details := refusal.ErrStatus.Details; details != nil && len(details.Causes) > 0 {
			place = e.At(details.Causes[0].Field)
		}
	}
	return fmt.Errorf("%s: %s: %w", place, strings.TrimSpace(e.Object.GetKind()+" "+e.Object.GetName()), err)
}

// placedError already names its file and line.
type placedError struct{ error }

type proposer struct {
	*live.Connection
	Options
	entries []*entry
}

// Assume has cluster show the documents as applied. It returns the changes to those objects
// themselves and admission's warnings, the latter also with an error.
func Assume(ctx context.Context, connection *live.Connection, cluster *inspect.Cluster, documents []manifest.Document, options Options) (plan inspect.Plan, err error) {
	p := proposer{Connection: connection, Options: options}
	if plan.Warnings, err = p.readingWarnings(documents); err != nil {
		return plan, err
	}
	if err := p.place(documents); err != nil {
		return plan, err
	}
	errs := make([]error, len(p.entries))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, e := range p.entries {
		group.Go(func() error {
			errs[i] = e.blame(p.try(ctx, e))
			return nil
		})
	}
	_ = group.Wait()

	untried := map[string][]inspect.Ref{}
	var reasons []string
	for i, e := range p.entries {
		for _, warning := range e.warnings {
			plan.Warn(e.ref(), "%s", warning)
		}
		if errs[i] != nil || e.after == nil {
			continue
		}
		change, err := p.assume(ctx, cluster, e)
		errs[i] = e.blame(err)
		changed := err == nil && !bytes.Equal(change.Before, change.After)
		if changed {
			plan.Changes = append(plan.Changes, change)
		}
		// An object that stays as it is has passed admission before.
		if e.untried != "" && (changed || e.kind() == secretKind) {
			if untried[e.untried] == nil {
				reasons = append(reasons, e.untried)
			}
			untried[e.untried] = append(untried[e.untried], e.ref())
		}
	}
	for _, reason := range reasons {
		subject := untried[reason][0].String()
		if more := len(untried[reason]) - 1; more > 0 {
			subject += fmt.Sprintf(" and %d more", more)
		}
		plan.Warnings = append(plan.Warnings, subject+": "+reason)
	}
	return plan, errors.Join(errs...)
}

// readingWarnings returns what was odd in the files' text, such as a repeated key. The objects
// are for the cluster to judge, so a blank one stands in for each.
func (p *proposer) readingWarnings(documents []manifest.Document) ([]string, error) {
	documents = slices.Clone(documents)
	for i := range documents {
		documents[i].Object = &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": "blank"},
		}}
	}
	_, warnings, err := manifest.Decode(p.Scheme(), documents, "")
	return warnings, err
}

// place gives each document its namespace. Of two with one name the later counts.
func (p *proposer) place(documents []manifest.Document) error {
	type identity struct {
		kind schema.GroupKind
		key  client.ObjectKey
	}
	places := map[identity]int{}
	var errs []error
	for _, document := range documents {
		e := &entry{Document: document}
		e.Object = cleaned(document.Object)
		if err := p.setNamespace(e, documents); err != nil {
			errs = append(errs, e.blame(err))
			continue
		}
		id := identity{e.kind(), client.ObjectKeyFromObject(e.Object)}
		if i, seen := places[id]; seen {
			p.entries[i] = e
			continue
		}
		places[id] = len(p.entries)
		p.entries = append(p.entries, e)
	}
	return errors.Join(errs...)
}

func (p *proposer) setNamespace(e *entry, all []manifest.Document) error {
	if e.Object.GetName() == "" {
		return errors.New("metadata.name is missing, or is not a string; kubectl apply cannot use generateName")
	}
	namespaced, err := p.IsObjectNamespaced(e.Object)
	if meta.IsNoMatchError(err) || err == nil && !p.Serves(e.Object.GroupVersionKind()) {
		if namespaced, e.unserved = defined(all, e.kind()); !e.unserved {
			cure := "check apiVersion and kind, or install its CRD first"
			if meant := p.Meant(e.Object.GroupVersionKind()); meant != "" {
				cure = "did you mean " + meant + "?"
			}
			return fmt.Errorf("the cluster has no such kind in %s; %s", e.Object.GetAPIVersion(), cure)
		}
	} else if err != nil {
		return err
	}
	switch own := e.Object.GetNamespace(); {
	case !namespaced:
		e.Object.SetNamespace("")
	case own == "":
		if value, _, _ := unstructured.NestedFieldNoCopy(e.Object.Object, "metadata", "namespace"); value != nil && value != "" {
			return fmt.Errorf("metadata.namespace must be a string; put %v in quotes", value)
		}
		e.Object.SetNamespace(p.Namespace)
	case p.Explicit && own != p.Namespace:
		return fmt.Errorf("its namespace is %s, but --namespace is %s; leave one of them out", own, p.Namespace)
	}
	return nil
}

// defined looks for a kind's CRD among the documents.
func defined(documents []manifest.Document, kind schema.GroupKind) (namespaced, found bool) {
	for _, document := range documents {
		spec := func(path ...string) string {
			value, _, _ := unstructured.NestedString(document.Object.Object, append([]string{"spec"}, path...)...)
			return value
		}
		if document.Object.GetKind() == "CustomResourceDefinition" && spec("group") == kind.Group && spec("names", "kind") == kind.Kind {
			return spec("scope") == "Namespaced", true
		}
	}
	return false, false
}

func (p *proposer) makesNamespace(name string) bool {
	return slices.ContainsFunc(p.entries, func(e *entry) bool {
		return e.kind() == schema.GroupKind{Kind: "Namespace"} && e.Object.GetName() == name
	})
}

func (p *proposer) assume(ctx context.Context, cluster *inspect.Cluster, e *entry) (inspect.Change, error) {
	object, err := p.typed(e.after)
	if err == nil {
		err = cluster.Assume(ctx, object)
	}
	if err != nil {
		return inspect.Change{}, err
	}
	if e.before == nil {
		return cluster.Change(nil, e.after)
	}
	return cluster.Change(e.before, e.after)
}
