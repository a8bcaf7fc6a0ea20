// Package identity turns a reference to an identity into the chain of credentials
// that it stands for, if a namespace may use every link. It makes no AWS call.
package identity

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/shared/condition"
)

// ControllerName is the only name that an AWSClusterControllerIdentity may have.
const ControllerName = "default"

// Chain is how to get credentials. The zero value is the process's own.
type Chain struct {
	// Key replaces the process's own credentials as the start of the chain.
	Key *Key
	// Roles are assumed in order.
	Roles []capa.Role
}

// Key is an access key.
type Key struct{ ID, Secret, SessionToken string }

// Resolver reads identities.
type Resolver struct {
	Cache client.Reader
	// Live reads Secrets, whose content is never cached. Without it, a chain has no key.
	Live client.Reader
	// SecretNamespace holds the Secrets of static identities.
	SecretNamespace string
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsclustercontrolleridentities;awsclusterstaticidentities;awsclusterroleidentities,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

// Resolve returns the chain of ref, which may be nil, for use by a cluster in namespace.
func (r Resolver) Resolve(ctx context.Context, ref *capa.IdentityRef, namespace string) (Chain, error) {
	var (
		chain   Chain
		visited []capa.IdentityRef
	)
	for ref != nil {
		if slices.Contains(visited, *ref) {
			return Chain{}, condition.Invalid("IdentityCycle", "%s %s is its own source; break the cycle of spec.sourceIdentityRef", ref.Kind, ref.Name)
		}
		link, err := r.read(ctx, *ref)
		if err != nil {
			return Chain{}, err
		}
		if err := r.authorize(ctx, *ref, link.allowed, namespace, len(visited) > 0); err != nil {
			return Chain{}, err
		}
		if link.role != nil {
			chain.Roles = slices.Insert(chain.Roles, 0, *link.role)
		}
		if ref.Kind == capa.KindStaticIdentity && r.Live != nil {
			if chain.Key, err = r.key(ctx, *ref, link.secret); err != nil {
				return Chain{}, err
			}
		}
		visited, ref = append(visited, *ref), link.source
	}
	return chain, nil
}

type link struct {
	allowed *capa.AllowedNamespaces
	role    *capa.Role
	source  *capa.IdentityRef
	secret  string
}

func (r Resolver) read(ctx context.Context, ref capa.IdentityRef) (link, error) {
	get := func(into client.Object) error {
		err := r.Cache.Get(ctx, client.ObjectKey{Name: ref.Name}, into)
		if apierrors.IsNotFound(err) {
			return condition.Waiting("IdentityNotFound", "%s %s does not exist; create it, or correct the reference to it", ref.Kind, ref.Name)
		}
		return err
	}
	switch ref.Kind {
	case capa.KindControllerIdentity:
		if ref.Name != ControllerName {
			return link{}, condition.Invalid("BadIdentity", "%s must be named %s, not %s; correct the reference to it", ref.Kind, ControllerName, ref.Name)
		}
		var id capa.AWSClusterControllerIdentity
		err := get(&id)
		return link{allowed: id.Spec.AllowedNamespaces}, err
	case capa.KindStaticIdentity:
		var id capa.AWSClusterStaticIdentity
		err := get(&id)
		return link{allowed: id.Spec.AllowedNamespaces, secret: id.Spec.SecretRef}, err
	case capa.KindRoleIdentity:
		var id capa.AWSClusterRoleIdentity
		err := get(&id)
		return link{allowed: id.Spec.AllowedNamespaces, role: &id.Spec.Role, source: id.Spec.SourceIdentityRef}, err
	}
	return link{}, condition.Invalid("BadIdentity", "identity kind %q is unknown; use %s, %s or %s",
		ref.Kind, capa.KindControllerIdentity, capa.KindStaticIdentity, capa.KindRoleIdentity)
}

func (r Resolver) authorize(ctx context.Context, ref capa.IdentityRef, allowed *capa.AllowedNamespaces, namespace string, isSource bool) error {
	ns := &metav1.PartialObjectMetadata{}
	ns.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	if err := r.Cache.Get(ctx, client.ObjectKey{Name: namespace}, ns); err != nil {
		return fmt.Errorf("reading namespace %s: %w", namespace, err)
	}
	ok, err := Allows(allowed, namespace, ns.Labels)
	if err != nil {
		return condition.Invalid("BadIdentity", "%s %s: correct spec.allowedNamespaces.selector: %v", ref.Kind, ref.Name, err)
	}
	if ok {
		return nil
	}
	reason := "PrincipalUsageUnauthorized"
	if isSource {
		reason = "Source" + reason
	}
	return condition.Invalid(reason, "%s %s does not allow namespace %s; add it to that identity's spec.allowedNamespaces, or use another identity",
		ref.Kind, ref.Name, namespace)
}

// Allows reports whether a namespace may use an identity.
func Allows(allowed *capa.AllowedNamespaces, namespace string, namespaceLabels map[string]string) (bool, error) {
	switch {
	case allowed == nil:
		return false, nil
	case slices.Contains(allowed.List, namespace):
		return true, nil
	case len(allowed.Selector.MatchLabels)+len(allowed.Selector.MatchExpressions) == 0:
		// Only a wholly empty value allows all: `selector: {matchLabels: {}}` allows none.
		return allowed.List == nil && allowed.Selector.MatchLabels == nil && allowed.Selector.MatchExpressions == nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&allowed.Selector)
	if err != nil {
		return false, err
	}
	return selector.Matches(labels.Set(namespaceLabels)), nil
}

func (r Resolver) key(ctx context.Context, ref capa.IdentityRef, name string) (*Key, error) {
	if name == "" {
		return nil, condition.Invalid("BadIdentity", "%s %s has an empty spec.secretRef; name a Secret in %s", ref.Kind, ref.Name, r.SecretNamespace)
	}
	var secret corev1.Secret
	at := client.ObjectKey{Namespace: r.SecretNamespace, Name: name}
	if err := r.Live.Get(ctx, at, &secret); apierrors.IsNotFound(err) {
		return nil, condition.Waiting("IdentityNotFound", "Secret %s of %s %s does not exist; create it, or check --capa-namespace", at, ref.Kind, ref.Name)
	} else if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", at, err)
	}
	key := &Key{ID: string(secret.Data["AccessKeyID"]), Secret: string(secret.Data["SecretAccessKey"]), SessionToken: string(secret.Data["SessionToken"])}
	if key.ID == "" || key.Secret == "" {
		return nil, condition.Invalid("BadIdentity", "Secret %s lacks AccessKeyID or SecretAccessKey; add both keys", at)
	}
	return key, nil
}
