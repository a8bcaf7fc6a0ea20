package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/harbor"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// unwatchedRetry is for a cure that a person applies in Harbor, where no watch sees it.
const unwatchedRetry = 15 * time.Second

// server is a class's Harbor. Its workspaces share it, and so back off together.
type server struct {
	*harbor.Client
	config harbor.Config
	secret client.ObjectKey
}

// connect returns the server of a class that has spec.registry, with the credentials
// that its Secret holds now.
func (r *Registry) connect(ctx context.Context, class *v1alpha1.WorkspaceClass) (*server, error) {
	if err := plan.KnownRegistry(class.Spec.Registry); err != nil {
		return nil, err
	}
	var secret corev1.Secret
	key := plan.RegistryCredentials(class.Spec.Registry, r.home)
	if err := r.manager.GetClient().Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return nil, condition.Waiting("SecretNotFound",
			"spec.registry.secretName of WorkspaceClass %s: there is no Secret %s; create it in that namespace", class.Name, key)
	} else if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	// A Secret made from a file usually ends in a newline.
	line := func(name string) string { return strings.TrimRight(string(secret.Data[name]), "\r\n") }
	config := harbor.Config{URL: plan.RegistryURL(class.Spec.Registry), Username: line("username"), Password: line("password"), CA: line("ca.crt")}
	if config.Username == "" || config.Password == "" {
		return nil, condition.Invalid("InvalidSecret", "Secret %s holds no credentials for Harbor; add the keys username and password", key)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.byClass[class.Name]; known != nil && known.config == config && known.secret == key {
		return known, nil
	}
	api, err := harbor.New(config)
	if err != nil {
		return nil, condition.Invalid("InvalidSecret", "Secret %s: %v; correct or remove that key", key, err)
	}
	r.byClass[class.Name] = &server{Client: api, config: config, secret: key}
	return r.byClass[class.Name], nil
}

// Check signs in to a class's registry, if it has one, and says as whom.
func (r *Registry) Check(ctx context.Context, class *v1alpha1.WorkspaceClass) (string, error) {
	if class.Spec.Registry == nil {
		return "", nil
	}
	s, err := r.connect(ctx, class)
	if err != nil {
		return "", err
	}
	account, err := s.Account(ctx)
	if err != nil {
		return "", s.explain("signing in", err)
	}
	if class.Spec.Registry.StorageLimit != nil && !account.Admin() {
		return "", s.noQuotas(account)
	}
	return fmt.Sprintf("signed in to %s as %s", s.config.URL, account.Name), nil
}

func (s *server) noQuotas(account harbor.Account) error {
	return &condition.Problem{Reason: "QuotaRefused", Stalled: true, RetryAfter: unwatchedRetry, Message: fmt.Sprintf(
		"the class's spec.registry.storageLimit needs an administrator of %s, which %s is not; remove it, or put another account in Secret %s",
		s.config.URL, account.Name, s.secret)}
}

// observe reads what a class's server holds under a workspace's name.
func (r *Registry) observe(ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) (*server, plan.Harbor, error) {
	s, err := r.connect(ctx, class)
	if err != nil {
		return nil, plan.Harbor{}, err
	}
	seen := plan.Harbor{URL: s.config.URL}
	if seen.Account, err = s.Account(ctx); err != nil {
		return nil, seen, s.explain("signing in", err)
	}
	if seen.Project, err = s.Project(ctx, workspace.Name); seen.Project != nil {
		seen.Robot, err = s.Robot(ctx, seen.Project, plan.RobotName)
	}
	// If we had the project, it is more likely the account that has lost its rights.
	if record := workspace.Status.Registry; harbor.Status(err) == http.StatusForbidden && (record == nil || record.ID == 0) {
		seen.Project, seen.Hidden, err = nil, true, nil
	}
	return s, seen, s.explain("reading project "+workspace.Name, err)
}

// explain turns a failed call into a problem that names the server. Other errors pass.
func (s *server) explain(doing string, err error) error {
	failed, ok := errors.AsType[*git.Error](err)
	if !ok {
		return err
	}
	problem := &condition.Problem{Stalled: true, RetryAfter: unwatchedRetry, Message: fmt.Sprintf("%s on %s: %v; ", doing, s.config.URL, failed)}
	switch {
	case failed.Denied():
		problem.Reason = "Unauthorized"
		problem.Message += fmt.Sprintf("put credentials that may do this in Secret %s", s.secret)
	case failed.Refused() && failed.Status != http.StatusConflict:
		problem.Reason = "Refused"
		problem.Message += "change the class's spec.registry, or Harbor's settings"
	default:
		// A conflict is a race, whose outcome the next pass sees.
		problem.Reason, problem.Stalled, problem.RetryAfter = "RegistryUnavailable", false, max(git.Backoff, failed.RetryAfter)
		problem.Message += "check the server, and the class's spec.registry.url"
	}
	return problem
}
