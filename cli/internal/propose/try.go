package propose

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"quintet.dev/cli/internal/live"
	"quintet.dev/cli/internal/manifest"
)

const (
	unchecked   = "so the API server's own defaults and admission's warnings and refusals are missing"
	secretsNote = "Secrets in these files are compared by name and metadata only; their values are neither sent nor shown"
)

var (
	// noRight tells the authorizer's refusal from admission's, which has the same code.
	noRight = regexp.MustCompile(`is forbidden: User ".*" cannot (create|patch) resource`)
	// unknownFields is the end of a refusal that may begin with the whole object.
	unknownFields = regexp.MustCompile(`strict decoding error: .*|\S+: field not declared in schema`)
)

// try fills in what an entry is now, and what it would be.
func (p *proposer) try(ctx context.Context, e *entry) (err error) {
	secret := e.kind() == secretKind
	if !e.unserved {
		e.before, err = p.stored(ctx, e.Object)
	}
	switch {
	case secret && apierrors.IsForbidden(err):
		e.warnings = append(e.warnings, "you may not read it, so it is left out")
		return nil
	case err != nil:
		return err
	case secret:
		// Values that are indented too far would otherwise be shown as metadata.
		if _, err := p.decode(e, e.Object); err != nil {
			return err
		}
		// A dry run would answer with the values.
		e.untried = secretsNote
	case e.unserved:
		e.untried = "its CRD is new in these files, so it was not tried, and what a controller would make of it is not known"
	default:
		e.after, err = p.dryRun(live.Hearing(ctx, func(warning string) { e.warnings = append(e.warnings, warning) }), e)
		if e.untried = p.excuse(e, err); err != nil && e.untried == "" {
			return p.refusal(e, err)
		}
	}
	if e.untried != "" {
		if err := p.guess(e); err != nil {
			return err
		}
	}
	if e.before == nil {
		// A dry run's UID is random, and would make each plan differ from the last.
		sum := sha256.Sum256([]byte(e.kind().Group + " " + e.ref().String()))
		e.after.SetUID(types.UID(fmt.Sprintf("%x-not-yet-assigned", sum[:6])))
	}
	return nil
}

// stored returns the object that a manifest names, or nil.
func (p *proposer) stored(ctx context.Context, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	kind, key := manifest.GroupVersionKind(), client.ObjectKeyFromObject(manifest)
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if kind.GroupKind() != secretKind {
		if err := p.Get(ctx, key, object); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return object, nil
	}

	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(kind)
	if err := p.Get(ctx, key, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	// kubectl's record has the values too. Its metadata tells which labels were applied.
	var last unstructured.Unstructured
	err := last.UnmarshalJSON([]byte(secret.Annotations[lastApplied]))
	delete(secret.Annotations, lastApplied)
	if err == nil {
		last.SetGroupVersionKind(kind)
		record, err := cleaned(&last).MarshalJSON()
		if err != nil {
			return nil, err
		}
		secret.Annotations[lastApplied] = string(record)
	}
	object.Object["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&secret.ObjectMeta)
	return object, err
}

// dryRun sends what kubectl apply would.
func (p *proposer) dryRun(ctx context.Context, e *entry) (*unstructured.Unstructured, error) {
	strict := client.FieldValidation(metav1.FieldValidationStrict)
	if p.ServerSide {
		object := e.Object.DeepCopy()
		data, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		err = p.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, data), client.DryRunAll, strict,
			client.FieldOwner(cmp.Or(p.FieldManager, "kubectl")), &client.PatchOptions{Force: &p.ForceConflicts})
		// kubectl goes on to take over what it has applied on the client's side, and applies again.
		// Dry runs cannot be chained, but the client's merge drops the same fields.
		if err != nil || !appliedByClient(e.before) {
			return object, err
		}
	}
	owner := client.FieldOwner(cmp.Or(p.FieldManager, "kubectl-client-side-apply"))
	if e.before == nil {
		object, err := recorded(e.Object)
		if err != nil {
			return nil, err
		}
		return object, p.Create(ctx, object, client.DryRunAll, strict, owner)
	}
	object := e.before.DeepCopy()
	patch, err := threeWay(e.before, e.Object)
	if err != nil || patch.empty() {
		return object, err
	}
	return object, p.Patch(ctx, object, client.RawPatch(patch.kind, patch.data), client.DryRunAll, strict, owner)
}

// excuse returns why a dry run could not be made, or "" if its failure is a verdict.
func (p *proposer) excuse(e *entry, err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return ""
	}
	switch details := status.ErrStatus.Details; {
	case apierrors.IsForbidden(err) && noRight.MatchString(err.Error()):
		return "you may not write it, which a dry run needs, " + unchecked
	case apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces" && p.makesNamespace(e.Object.GetNamespace()):
		return "its namespace is new in these files, " + unchecked
	case apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "does not support dry run"):
		return "a webhook allows no dry run, " + unchecked
	}
	return ""
}

// refusal words the API server's refusal for the user.
func (p *proposer) refusal(e *entry, err error) error {
	if p.ServerSide && apierrors.IsConflict(err) {
		return fmt.Errorf("%w; --force-conflicts takes those fields over", err)
	}
	unknown := unknownFields.FindString(err.Error())
	if unknown == "" {
		return err
	}
	// The offline check can suggest the field that was meant.
	if _, err := p.decode(e, e.Object); err != nil {
		return err
	}
	return fmt.Errorf("%s; check its spelling and indentation", strings.TrimPrefix(unknown, "strict decoding error: "))
}

// guess does here what it can of a dry run: the merge, and the defaults and checks of our CRDs.
func (p *proposer) guess(e *entry) (err error) {
	if e.after, err = merged(e.before, e.Object); err != nil {
		return err
	}
	if e.kind() == secretKind || e.before != nil && sameSpec(e.before, e.after) {
		return nil
	}
	after, err := p.defaulted(e, e.after)
	if e.before == nil {
		if err == nil {
			e.after = after
			e.after.SetGeneration(1)
		}
		return err
	}
	// Both sides pass through the Go type, so that its empty fields show as no change. Where
	// the stored object fails our checks, the cluster has another CRD, and they prove nothing.
	if before, foreign := p.defaulted(e, e.before); foreign == nil {
		if err != nil {
			return err
		}
		e.before, e.after = before, after
	}
	if generation := e.before.GetGeneration(); generation > 0 && !sameSpec(e.before, e.after) {
		e.after.SetGeneration(generation + 1)
	}
	return nil
}

// defaulted returns an object with the defaults that are known offline.
func (p *proposer) defaulted(e *entry, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !p.Scheme().Recognizes(object.GroupVersionKind()) {
		return object, nil
	}
	decoded, err := p.decode(e, object)
	if err != nil {
		return nil, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(decoded)
	if err != nil {
		return nil, err
	}
	kept := object.DeepCopy().Object
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		if fields[field] = kept[field]; kept[field] == nil {
			delete(fields, field)
		}
	}
	return &unstructured.Unstructured{Object: fields}, nil
}

func (p *proposer) decode(e *entry, object *unstructured.Unstructured) (client.Object, error) {
	document := e.Document
	document.Object = cleaned(object)
	objects, _, err := manifest.Decode(p.Scheme(), []manifest.Document{document}, object.GetNamespace())
	if err != nil {
		return nil, placedError{err}
	}
	return objects[0], nil
}

// typed returns an object in its Go type, if it has one here.
func (p *proposer) typed(object *unstructured.Unstructured) (client.Object, error) {
	empty, _ := p.Scheme().New(object.GroupVersionKind())
	typed, ok := empty.(client.Object)
	if !ok {
		return object, nil
	}
	encoded, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return typed, kjson.UnmarshalCaseSensitivePreserveInts(encoded, typed)
}
