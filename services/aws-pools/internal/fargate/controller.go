// Package fargate reconciles and admits AWSFargateProfiles. Package profile has their plan.
package fargate

import (
	"context"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/plan"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/services/aws-pools/internal/role"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/manager"
)

// finalizer is Cluster API Provider AWS's, so that either can finish the other's work.
const finalizer = "awsfargateprofile.infrastructure.cluster.x-k8s.io"

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsfargateprofiles,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=awsfargateprofiles/status,verbs=update

// Controller returns the controller of AWSFargateProfiles. It reads options when it starts.
func Controller(options *link.Options) manager.Controller {
	turns := &sync.Map{}
	return link.Controller(options, link.Kind[*infrav1.AWSFargateProfile]{
		Name: profile.Kind, Object: &infrav1.AWSFargateProfile{}, List: &infrav1.AWSFargateProfileList{},
		Parent: link.EKSParent, ResourceName: profile.Name,
		ClusterName: func(object *infrav1.AWSFargateProfile) string { return object.Spec.ClusterName },
		Converge: func(ctx context.Context, p *link.Pass, object *infrav1.AWSFargateProfile) error {
			return (&pass{Pass: p, object: object, turns: turns}).converge(ctx)
		},
		Delete: func(ctx context.Context, p *link.Pass, object *infrav1.AWSFargateProfile) error {
			return (&pass{Pass: p, object: object, turns: turns}).delete(ctx)
		},
	})
}

// pass is one reconcile of one profile.
type pass struct {
	*link.Pass

	object *infrav1.AWSFargateProfile
	at     link.Location
	// turns has a key for each EKS cluster whose profiles some pass is changing.
	turns *sync.Map
}

func roleOptions(o *link.Options) role.Options { return role.Options{EnableIAM: o.EnableIAM} }

func (p *pass) keeper() role.Keeper {
	return role.Keeper{
		Options: roleOptions(p.Options), Live: p.Live, Session: p.AWS, Account: p.at.Account, Pool: p.object, Scope: p.Scope, Events: p.Events,
	}
}

func (p *pass) converge(ctx context.Context) error {
	if err := p.followCluster(ctx); err != nil {
		return err
	}
	parent, err := p.Parent(ctx)
	if err != nil {
		return err
	}
	if !parent.Status.Ready {
		return condition.Waiting(link.WaitingForEKS, "%s is not ready yet", parent)
	}
	if p.at, err = p.Connect(ctx, parent); err != nil {
		return err
	}
	if err := p.Yield(ctx, p.at); err != nil {
		return err
	}
	have, err := p.AWS.FargateProfile(ctx, p.at.EKSCluster, profile.Name(p.object))
	if err != nil {
		return err
	}
	if problem := p.report(have, profile.Describe(p.object, have)); profile.Foreign(p.object, have) {
		return problem
	}
	if have == nil {
		if err := profile.Creatable(p.object, profile.Want(p.object, parent, "")); err != nil {
			return p.fail(profile.ProfileReady, "Failed", err)
		}
	}
	if have, err = p.apply(ctx, parent, have); err != nil {
		return err
	}
	p.Scope.SetConditions(condition.True(condition.Ready, "Ready", ""))
	return p.report(have, profile.Describe(p.object, have))
}

// apply makes or corrects the role and the profile, and returns the profile.
func (p *pass) apply(ctx context.Context, parent capa.Parent, have *resource.FargateProfile) (*resource.FargateProfile, error) {
	request := profile.Role(p.object, p.at.Region, roleOptions(p.Options))
	before, after := labels.Set{}, labels.Set{}
	request.LastApplied = plan.RecordTags(p.object.Annotations, request.ExtraTags, before, after)
	if err := p.Scope.Patch(ctx, func() {
		controllerutil.AddFinalizer(p.object, finalizer)
		p.Record(p.at)
		maps.Copy(p.object.Annotations, before)
		p.object.Spec.ProfileName, p.object.Spec.RoleName = profile.Name(p.object), request.Name
	}); err != nil {
		return nil, err
	}

	arn, err := p.keeper().Ensure(ctx, request)
	if err != nil {
		return nil, p.fail(profile.RoleReady, "IAMFargateRolesReconciliationFailed", err)
	}
	p.Scope.SetConditions(condition.True(profile.RoleReady, "Ready", ""))

	want := profile.Want(p.object, parent, arn)
	if have == nil {
		err = p.inTurn(ctx, func() (err error) {
			if have, err = p.AWS.CreateFargateProfile(ctx, want); err == nil {
				p.Event("CreatedProfile", "Creating Fargate profile %s", want.Name)
			}
			return err
		})
	} else if change := plan.TagChange(have.Tags, want.Tags, request.LastApplied); !change.Empty() {
		if profile.InTransition(have) {
			return have, nil
		}
		err = p.AWS.TagFargateProfile(ctx, have.ARN, change)
	}
	if err != nil {
		return nil, p.fail(profile.ProfileReady, "EKSFargateReconciliationFailed", err)
	}
	return have, p.Scope.Patch(ctx, func() { maps.Copy(p.object.Annotations, after) })
}

// report puts a profile's state into the status, and returns its problem.
func (p *pass) report(have *resource.FargateProfile, state profile.State) error {
	p.object.Status.Ready = state.Active
	for _, phase := range []string{profile.Creating, profile.Deleting} {
		if meta.FindStatusCondition(state.Conditions, phase) == nil {
			p.Scope.RemoveConditions(phase)
		}
	}
	p.Scope.SetConditions(state.Conditions...)
	if profile.InTransition(have) {
		p.Busy()
	}
	return state.Problem
}

// fail puts an error in one condition. A problem keeps its own reason.
func (p *pass) fail(conditionType, reason string, err error) error {
	if problem := condition.AsProblem(err); problem != nil {
		p.Scope.SetConditions(problem.Condition(conditionType))
		return err
	}
	if apierrors.IsConflict(err) {
		return err
	}
	return p.Failed(conditionType, reason, err)
}
