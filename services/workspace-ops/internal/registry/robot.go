package registry

import (
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/harbor"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

// provideRobot makes the robot so, with the stored password. That is stored, then set,
// then recorded as set, so each step can be repeated.
func (r *Registry) provideRobot(ctx context.Context, workspace *v1alpha1.Workspace, s *server, seen plan.Harbor, stored *storedLogin) (err error) {
	robot, wanted := seen.Robot, plan.WantedRobot(workspace)
	if robot == nil {
		if err := s.CreateRobot(ctx, plan.RobotName, wanted); err != nil {
			return err
		}
		if robot, err = s.robot(ctx, seen.Project); err != nil {
			return err
		}
	}
	if err := r.saveLogin(ctx, workspace, stored, plan.NextLogin(workspace, stored.Login, newPassword())); err != nil {
		return err
	}
	differs := !robot.Equal(wanted)
	if !differs && stored.Login == stored.SetOn(robot) {
		return nil
	}

	log.FromContext(ctx).Info("Setting up a Harbor robot", "server", s.config.URL, "robot", robot.Name)
	// The password comes first, or an adopted robot would wake with its former team's.
	if err := s.SetPassword(ctx, robot, stored.Password); err != nil {
		return err
	}
	if differs {
		if err := s.UpdateRobot(ctx, robot, wanted); err != nil {
			return err
		}
	}
	if robot, err = s.robot(ctx, seen.Project); err != nil {
		return err
	}
	return r.saveLogin(ctx, workspace, stored, stored.SetOn(robot))
}

// robot reads back a robot that has just been written.
func (s *server) robot(ctx context.Context, project *harbor.Project) (*harbor.Robot, error) {
	robot, err := s.Robot(ctx, project, plan.RobotName)
	if robot == nil && err == nil {
		return nil, errVanished
	}
	return robot, err
}

// newPassword has 130 random bits, behind the three kinds of character that Harbor asks for.
func newPassword() string { return "Qt5" + rand.Text() }

// storedLogin is a login and the Secret that holds it, which is nil if there is none.
type storedLogin struct {
	plan.Login
	secret *corev1.Secret
}

// loadLogin asks the API server: a cache could show an earlier password as yet to be set.
func (r *Registry) loadLogin(ctx context.Context, workspace *v1alpha1.Workspace) (*storedLogin, error) {
	secret, err := r.liveSecret(ctx, r.home, plan.LoginPrefix+workspace.Name)
	if err != nil {
		return nil, err
	}
	if secret != nil && !plan.OwnsSecret(workspace, secret) {
		return nil, condition.Invalid(apply.ReasonConflict,
			"Secret %s/%s is where the robot's password belongs, but it is not this workspace's; delete it", r.home, secret.Name)
	}
	return &storedLogin{Login: plan.StoredLogin(workspace, secret), secret: secret}, nil
}

func (r *Registry) saveLogin(ctx context.Context, workspace *v1alpha1.Workspace, stored *storedLogin, login plan.Login) (err error) {
	if login == stored.Login {
		return nil
	}
	next := plan.LoginSecret(workspace, r.home, login)
	if stored.secret == nil {
		err = r.manager.GetClient().Create(ctx, next)
	} else {
		next.ObjectMeta, next.Type = *stored.secret.ObjectMeta.DeepCopy(), stored.secret.Type
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.IDAnnotation, plan.ID(workspace))
		err = r.manager.GetClient().Patch(ctx, next, client.MergeFromWithOptions(stored.secret, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil {
		return fmt.Errorf("storing the robot's password in Secret %s/%s: %w", r.home, next.Name, err)
	}
	stored.Login, stored.secret = login, next
	return nil
}

func (r *Registry) deleteLogin(ctx context.Context, pass *part.Pass) error {
	secret, err := r.liveSecret(ctx, r.home, plan.LoginPrefix+pass.Workspace.Name)
	if secret == nil || !plan.OwnsSecret(pass.Workspace, secret) {
		return err
	}
	if err := pass.Confirm(ctx); err != nil {
		return err
	}
	return r.deleteSecret(ctx, secret)
}
