package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/harbor"
	"quintet.dev/services/workspace-ops/internal/part"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

var errVanished = &git.Error{Detail: "it was gone when it was read back"}

// provideProject does all that needs Harbor. It leaves in stored the login as it then is.
func (r *Registry) provideProject(ctx context.Context, pass *part.Pass, stored *storedLogin) error {
	workspace, spec := pass.Workspace, pass.Class.Spec.Registry
	wanted, err := plan.WantedProject(workspace, spec)
	if err != nil {
		return err
	}
	s, seen, err := r.observe(ctx, workspace, pass.Class)
	if err != nil {
		return err
	}
	if err := r.claim(ctx, pass, seen); err != nil {
		return err
	}

	workspace.Status.Registry = plan.ProjectRecord(workspace, spec, seen.Project)
	if err := pass.Scope.Save(ctx); err != nil {
		return err
	}
	if seen.Project == nil {
		if seen.Project, err = s.create(ctx, wanted); err != nil {
			return s.explain("creating project "+wanted.Name, err)
		}
		workspace.Status.Registry = plan.ProjectRecord(workspace, spec, seen.Project)
	}
	if err := r.provideRobot(ctx, workspace, s, seen, stored); err != nil {
		return s.explain("setting up the robot of project "+wanted.Name, err)
	}
	return s.explain("setting the quota of project "+wanted.Name, s.limit(ctx, seen, wanted.StorageLimit))
}

// claim returns nil if the workspace may have the project. If it may not, whatever it
// has of an earlier one goes.
func (r *Registry) claim(ctx context.Context, pass *part.Pass, seen plan.Harbor) (err error) {
	var living plan.Living
	if seen.MarkedID() != "" && !plan.OwnsProject(pass.Workspace, seen) {
		if living, err = pass.Living(ctx); err != nil {
			return err
		}
	}
	refusal := plan.ClaimProject(pass.Workspace, seen, living)
	if refusal != nil && pass.Workspace.Status.Registry != nil {
		return errors.Join(refusal, r.forget(ctx, pass))
	}
	return refusal
}

func (s *server) create(ctx context.Context, wanted harbor.NewProject) (*harbor.Project, error) {
	if err := s.CreateProject(ctx, wanted); err != nil {
		return nil, err
	}
	log.FromContext(ctx).Info("Created a Harbor project", "server", s.config.URL)
	project, err := s.Project(ctx, wanted.Name)
	if project == nil && err == nil {
		return nil, errVanished
	}
	return project, err
}

// limit keeps a project's quota at storage, unless that is zero.
func (s *server) limit(ctx context.Context, seen plan.Harbor, storage int64) error {
	if storage == 0 {
		return nil
	}
	if !seen.Account.Admin() {
		return s.noQuotas(seen.Account)
	}
	quota, err := s.Quota(ctx, seen.Project)
	switch {
	case err != nil:
		return err
	case quota == nil:
		return condition.Invalid("QuotaRefused",
			"project %s on %s has no quota to set, since quotas were off when it was made; remove the class's spec.registry.storageLimit",
			seen.Project.Name, s.config.URL)
	case quota.Hard.Storage == storage:
		return nil
	}
	log.FromContext(ctx).Info("Setting a Harbor quota", "server", s.config.URL, "bytes", storage)
	return s.SetQuota(ctx, quota, storage)
}

// owned returns the server and the project of a workspace that has one on record. The
// server is nil if the project is gone, or no longer the workspace's.
func (r *Registry) owned(ctx context.Context, pass *part.Pass) (*server, plan.Harbor, error) {
	if pass.Class == nil || pass.Class.Spec.Registry == nil {
		return nil, plan.Harbor{}, unreachable(pass.Workspace)
	}
	s, seen, err := r.observe(ctx, pass.Workspace, pass.Class)
	if err != nil || !plan.OwnsProject(pass.Workspace, seen) {
		return nil, seen, withWayOut(pass, err)
	}
	return s, seen, nil
}

// withWayOut tells whoever waits for a deletion how to go on without the server.
func withWayOut(pass *part.Pass, err error) error {
	if problem := condition.AsProblem(err); problem != nil && pass.Workspace.DeletionTimestamp != nil {
		problem.Message += orAbandon
	}
	return err
}

// releaseProject disables the robot, which keeps its mark, and then deletes the project
// if the policy says so.
func (r *Registry) releaseProject(ctx context.Context, pass *part.Pass) error {
	s, seen, err := r.owned(ctx, pass)
	if s == nil {
		return err
	}
	name := seen.Project.Name
	if robot := seen.Robot; robot != nil && !robot.Disabled {
		disabled := robot.RobotSpec
		disabled.Disabled = true
		log.FromContext(ctx).Info("Disabling a Harbor robot", "server", s.config.URL, "robot", robot.Name)
		if err := s.UpdateRobot(ctx, robot, disabled); err != nil {
			return withWayOut(pass, s.explain("disabling the robot of project "+name, err))
		}
	}
	if !plan.DeletesProject(pass.Workspace) {
		return nil
	}

	if seen.Project.Repositories == 0 {
		if err := pass.Confirm(ctx); err != nil {
			return err
		}
		log.FromContext(ctx).Info("Deleting a Harbor project", "server", s.config.URL)
		if err := s.DeleteProject(ctx, name); harbor.Status(err) != http.StatusPreconditionFailed {
			return withWayOut(pass, s.explain("deleting project "+name, err))
		}
	}
	return &condition.Problem{Reason: "ProjectNotEmpty", Stalled: true, RetryAfter: unwatchedRetry, Message: fmt.Sprintf(
		"project %s on %s still holds images; delete its repositories there, or set spec.deletionPolicy.registry to Retain", name, s.config.URL)}
}
