// Package controller reconciles AWSManagedMachinePools, and serves their admission.
package controller

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/nodegroup"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// finalizer is Cluster API Provider AWS's, so that either can finish the other's work.
const finalizer = "awsmanagedmachinepools.infrastructure.cluster.x-k8s.io"

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmanagedmachinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsmanagedmachinepools/status,verbs=update

// New returns the controller. It reads options when it starts.
func New(options *link.Options) manager.Controller {
	return link.Controller(options, link.Kind[*infrav1.AWSManagedMachinePool]{
		Name: nodegroup.Kind, Object: &infrav1.AWSManagedMachinePool{}, List: &infrav1.AWSManagedMachinePoolList{}, Parent: link.EKSParent,
		ResourceName: func(pool *infrav1.AWSManagedMachinePool) string { return names(pool, "").Nodegroup },
		Converge: func(ctx context.Context, p *link.Pass, pool *infrav1.AWSManagedMachinePool) error {
			return (&pass{Pass: p, pool: pool}).converge(ctx)
		},
		Delete: func(ctx context.Context, p *link.Pass, pool *infrav1.AWSManagedMachinePool) error {
			return (&pass{Pass: p, pool: pool}).delete(ctx)
		},
	})
}

// pass is one reconcile of one pool.
type pass struct {
	*link.Pass

	pool  *infrav1.AWSManagedMachinePool
	at    link.Location
	names nodegroup.Names
}

// names returns those under which the pool's resources were made, or else will be.
func names(pool *infrav1.AWSManagedMachinePool, controlPlane string) nodegroup.Names {
	if recorded, ok := nodegroup.RecordedNames(pool); ok {
		return recorded
	}
	return nodegroup.Names{Nodegroup: nodegroup.Name(pool), Template: nodegroup.TemplateName(pool, controlPlane)}
}

func (p *pass) key() resource.NodegroupKey {
	return resource.NodegroupKey{Cluster: p.at.Cluster, Name: p.names.Nodegroup}
}

func (p *pass) clock() nodegroup.Clock {
	return nodegroup.Clock{Now: time.Now(), Poll: p.Options.PollInterval}
}

func (p *pass) converge(ctx context.Context) error {
	in, err := p.connect(ctx)
	if err != nil {
		return err
	}
	// Instances are reported first, so that no fault in the spec hides one from Cluster API.
	seen, err := p.observe(ctx, in)
	if err != nil {
		return err
	}
	want, userData, lookupErr := p.want(ctx, in)
	request := in.Role(roleOptions(p.Options), seen.Group)
	step, err := p.next(ctx, want, seen)
	if err != nil {
		return err
	}
	if err := p.recordIntent(ctx, request.Name, step); err != nil {
		return err
	}

	// A node group that exists goes on being scaled and updated, whatever is wrong with its role.
	roleARN, roleErr := p.ensureRole(ctx, request)
	if roleErr != nil && seen.Group == nil {
		return roleErr
	} else if roleErr != nil {
		delete(step.After, plan.LastAppliedTagsAnnotation)
	}
	if err := p.apply(ctx, want, content{userData, roleARN}, seen, step); err != nil {
		return errors.Join(err, roleErr)
	}
	// The report is of what AWS now has. What is still to do waits for the next pass.
	if step.Calls() {
		if seen, err = p.observe(ctx, in); err != nil {
			return err
		}
		if step, err = p.next(ctx, want, seen); err != nil {
			return err
		}
	}

	if step.Busy {
		p.Busy()
	}
	p.Scope.WakeAfter(step.Wake)
	p.Scope.SetConditions(condition.Summarize("Ready", step.Conditions...))
	return errors.Join(step.Problem, roleErr, lookupErr)
}

// connect returns all inputs but the bootstrap data, and sets where the pass works.
func (p *pass) connect(ctx context.Context) (in nodegroup.Inputs, err error) {
	in.Pool = p.pool
	if in.MachinePool, err = p.MachinePool(ctx); err != nil {
		return in, err
	}
	if in.Parent, err = p.Parent(ctx); err != nil {
		return in, err
	}
	if !in.Parent.Status.Ready {
		err := condition.Waiting(link.WaitingForEKS, "%s is not ready yet", in.Parent)
		p.Scope.SetConditions(condition.AsProblem(err).Condition(nodegroup.NodegroupReady))
		return in, err
	}
	// Admission refuses these changes, but is skipped while the service is down.
	p.names = names(p.pool, in.Parent.Name)
	if asked := (nodegroup.Names{Nodegroup: nodegroup.Name(p.pool), Template: nodegroup.TemplateName(p.pool, in.Parent.Name)}); asked != p.names {
		return in, condition.Invalid("NameChanged",
			"the pool was made with %s, but now leads to %s; restore spec.eksNodegroupName and spec.awsLaunchTemplate, or remove the annotation %s to abandon what was made",
			p.names.Encode(), asked.Encode(), nodegroup.NamesAnnotation)
	}
	if p.at, err = p.Connect(ctx, in.Parent); err != nil {
		return in, err
	}
	return in, p.Yield(ctx, p.at)
}

// want also returns a failed call of a lookup. That holds up only the template.
func (p *pass) want(ctx context.Context, in nodegroup.Inputs) (want nodegroup.Wanted, userData []byte, failure error) {
	if p.pool.Spec.AWSLaunchTemplate == nil {
		return nodegroup.Want(in, resource.TemplateData{}, nil), nil, nil
	}
	data, userData, err := p.templateData(ctx, in)
	if condition.AsProblem(err) == nil {
		failure = err
	}
	return nodegroup.Want(in, data, err), userData, failure
}

func (p *pass) templateData(ctx context.Context, in nodegroup.Inputs) (data resource.TemplateData, userData []byte, err error) {
	secret, err := p.Bootstrap(ctx, in.MachinePool)
	if err != nil {
		return data, nil, err
	}
	in.Bootstrap = plan.Bootstrap{SecretName: secret.SecretName, Hash: plan.Hash(secret.Data), Size: len(secret.Data)}
	queries, err := in.Template().Queries()
	if err != nil {
		return data, nil, err
	}
	found, err := p.AWS.Lookup(ctx, queries)
	if err != nil {
		return data, nil, err
	}
	data, err = in.Template().Data(found)
	return data, secret.Data, err
}

func (p *pass) next(ctx context.Context, want nodegroup.Wanted, seen nodegroup.Seen) (nodegroup.Step, error) {
	if err := p.readDetails(ctx, want, &seen); err != nil {
		return nodegroup.Step{}, err
	}
	step := nodegroup.Next(p.pool, want, seen, p.clock())
	if !plan.NeedsHooks(p.pool.Annotations, want.Hooks) && want.HookProblem == nil {
		p.Scope.RemoveConditions(plan.LifecycleHookReady)
	}
	p.Scope.SetConditions(step.Conditions...)
	return step, nil
}

// recordIntent stores all that a later pass needs, should this one die after a call.
func (p *pass) recordIntent(ctx context.Context, roleName string, step nodegroup.Step) error {
	return p.Scope.Patch(ctx, func() {
		controllerutil.AddFinalizer(p.pool, finalizer)
		p.Record(p.at)
		p.pool.Spec.EKSNodegroupName, p.pool.Spec.RoleName = p.names.Nodegroup, roleName
		metav1.SetMetaDataAnnotation(&p.pool.ObjectMeta, nodegroup.NamesAnnotation, p.names.Encode())
		p.annotate(step.Before)
	})
}

func (p *pass) annotate(annotations map[string]string) {
	for key, value := range annotations {
		if value == "" {
			delete(p.pool.Annotations, key)
		} else {
			metav1.SetMetaDataAnnotation(&p.pool.ObjectMeta, key, value)
		}
	}
}

func roleOptions(o *link.Options) role.Options {
	return role.Options{EnableIAM: o.EnableIAM, AllowAdditional: o.AllowAdditionalRoles}
}
