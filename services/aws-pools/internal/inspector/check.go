package inspector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/rosa"
	"quintet.dev/shared/inspect"
)

// Check says what a takeover from Cluster API Provider AWS would do with each pool.
func Check(ctx context.Context, c *inspect.Cluster, namespace string) (findings []inspect.Finding, err error) {
	all, unread := pools(ctx, c, namespace)
	if apierrors.IsForbidden(unread) {
		findings = append(findings, inspect.Finding{Ref: refIn(namespace, "AWSMachinePool", "*"), Verdict: inspect.Unchecked, Message: unread.Error()})
	} else if unread != nil {
		return nil, fmt.Errorf("listing pools: %w", unread)
	}
	// Of two pools that lead to one resource, the older has it.
	slices.SortStableFunc(all, func(a, b client.Object) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
	holders := map[place]inspect.Ref{}
	for _, pool := range all {
		t := takeover{setting: observe(ctx, c, c.Ref(pool), pool)}
		holder, taken := holders[t.place()]
		if !taken && t.parent.Spec.Region != plan.UnknownRegion {
			holders[t.place()] = t.ref
		}
		switch {
		case served(pool):
			t.say(inspect.Served, "aws-pools already serves it")
		case taken:
			t.say(inspect.Refused, "the older %s leads to %s too; give this pool another name", holder, mainResource(pool))
		default:
			if err := t.judge(c); err != nil {
				return nil, fmt.Errorf("%s: %w", t.ref, err)
			}
		}
		findings = append(findings, t.findings...)
	}
	slices.SortStableFunc(findings, func(a, b inspect.Finding) int { return strings.Compare(a.String(), b.String()) })
	return findings, nil
}

// served is false again after a switch back, which removes the roll hash and keeps the location.
func served(pool client.Object) bool {
	_, located := link.Recorded(pool)
	_, profile := pool.(*infrav1.AWSFargateProfile)
	return located && (profile || pool.GetAnnotations()[plan.RolledAnnotation] != "")
}

// place picks out a resource, as far as can be done without knowing an identity's account.
type place struct {
	resource        inspect.Ref
	region, cluster string
	identity        capa.IdentityRef
}

func (s *setting) place() place {
	at := place{mainResource(s.pool), s.parent.Spec.Region, s.parent.TagName(), ptr.Deref(s.parent.Spec.IdentityRef, capa.IdentityRef{})}
	if s.controlPlane != nil {
		at.cluster = cmp.Or(s.controlPlane.Status.ID, client.ObjectKeyFromObject(s.controlPlane).String())
	}
	return at
}

// takeover is the findings about one pool.
type takeover struct {
	*setting

	findings []inspect.Finding
}

func (t *takeover) say(verdict inspect.Verdict, format string, args ...any) {
	t.findings = append(t.findings, inspect.Finding{Ref: t.ref, Verdict: verdict, Message: fmt.Sprintf(format, args...)})
}

func (t *takeover) judge(c *inspect.Cluster) error {
	if claimOf(t.pool) == link.Theirs {
		t.say(inspect.Ignored, "%s; what follows is for then", rosa.NotHandedOver)
		pool := t.pool.DeepCopyObject().(*infrav1.ROSAMachinePool)
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, clusterv1.PausedAnnotation, "")
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, rosa.TakeOverAnnotation, "true")
		t.pool = pool
	}
	if paused := t.paused(); paused != nil {
		t.say(inspect.Ignored, "nothing is done while %v; what follows is for after that", paused)
	}
	if t.pool.GetDeletionTimestamp() != nil {
		t.say(inspect.Changed, "it is being deleted, so %s is deleted", mainResource(t.pool))
		return nil
	}

	refusal, wait, unread := t.errors()
	if refusal != nil {
		t.say(inspect.Refused, "%v", refusal)
		return nil
	}
	if unread != nil {
		t.say(inspect.Unchecked, "%v", unread)
	}
	if wait != nil {
		t.say(inspect.Unchecked, "it waits: %v", wait)
	}
	warnings, faults := admitted(nil, t.pool)
	for _, warning := range warnings {
		t.say(inspect.Ignored, "%s", warning)
	}

	// The original is taken to have carried out the spec, but for what the status shows it has not.
	f := &forecast{c: c, was: t.setting, now: t.setting}
	if err := f.foresee(); err != nil {
		return err
	}
	for _, held := range f.held {
		t.say(inspect.Refused, "%s", held)
	}
	if faults != nil && len(f.held) == 0 {
		t.say(inspect.Unchecked, "it is served, but admission would refuse it as a new object, and so may AWS or OCM: %v", faults)
	}
	for _, change := range f.changes {
		t.say(inspect.Changed, "%s", sentence(change))
	}
	t.flags()
	if made(t.pool) && len(f.held) == 0 {
		t.adopt()
	}
	return nil
}

// flags names those that the service needs to go on as the original did.
func (t *takeover) flags() {
	switch pool := t.pool.(type) {
	case *infrav1.AWSMachinePool:
		if pool.Status.InfrastructureMachineKind != "" {
			t.say(inspect.Unchecked, "its instances have Machines; start aws-pools with --machine-pool-machines to keep them current")
		}
	case *infrav1.AWSManagedMachinePool:
		if len(pool.Spec.RoleAdditionalPolicies) > 0 {
			t.say(inspect.Unchecked, "spec.roleAdditionalPolicies is refused unless aws-pools has --enable-iam and --allow-additional-roles")
		}
	}
}

func (t *takeover) adopt() {
	size, sized := int32(0), t.machinePool != nil && !plan.ExternalReplicas(t.machinePool)
	text := "%s is kept, and no instance is replaced"
	switch pool := t.pool.(type) {
	case *infrav1.AWSMachinePool:
		size = pool.Status.Replicas
	case *infrav1.AWSManagedMachinePool:
		size = pool.Status.Replicas
	case *infrav1.ROSAMachinePool:
		size, sized = pool.Status.Replicas, sized && pool.Spec.Autoscaling == nil
	default:
		text = "%s is kept, and no pod is stopped"
	}
	t.say(inspect.Adopted, text+"; settings that differ from the spec there, which was not checked, are put right", mainResource(t.pool))
	if !sized {
		return
	}
	if asked := ptr.Deref(t.machinePool.Spec.Replicas, 1); asked != size {
		t.say(inspect.Changed, "MachinePool %s asks for %d replicas and the status counts %d, so it %s", t.machinePool.Name, asked, size, resizing(size, asked))
	}
}
