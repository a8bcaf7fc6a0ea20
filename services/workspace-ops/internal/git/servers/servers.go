// Package servers gives controllers the Git provider of a WorkspaceClass.
package servers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/git/gitea"
	"quintet.dev/services/workspace-ops/internal/git/gitlab"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// deniedRetry is for rights that are granted and names that are freed on the server, where
// no watch sees it.
const deniedRetry = 15 * time.Second

// Pool keeps one provider per class, so that its workspaces share connections
// and back off together.
type Pool struct {
	client client.Reader
	// namespace is the service's own.
	namespace string

	mu      sync.Mutex
	byClass map[string]connection
}

type connection struct {
	make     v1alpha1.GitProvider
	config   git.Config
	provider git.Provider
}

// New returns a pool that reads credentials from the service's namespace.
func New(reader client.Reader, namespace string) *Pool {
	return &Pool{client: reader, namespace: namespace, byClass: map[string]connection{}}
}

// Connect returns the provider of a class that has spec.git, with the credentials
// that its Secret holds now.
func (s *Pool) Connect(ctx context.Context, class *v1alpha1.WorkspaceClass) (git.Provider, error) {
	server := class.Spec.Git
	if _, err := plan.ProviderLimits(server); err != nil {
		return nil, err
	}
	config, err := s.config(ctx, class)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.byClass[class.Name]; ok && known.make == server.Provider && known.config == config {
		return known.provider, nil
	}
	connect := gitea.New
	if server.Provider == v1alpha1.GitProviderGitLab {
		connect = gitlab.New
	}
	provider, err := connect(config)
	if err != nil {
		return nil, condition.Invalid("InvalidSecret", "Secret %s/%s: %v; correct or remove that key", s.namespace, server.SecretName, err)
	}
	s.byClass[class.Name] = connection{make: server.Provider, config: config, provider: provider}
	return provider, nil
}

// Check signs in to a class's server, if it has one, and looks for its parent group. It returns what it
// found, in words for a condition.
func (s *Pool) Check(ctx context.Context, class *v1alpha1.WorkspaceClass) (string, error) {
	server := class.Spec.Git
	if server == nil {
		return "", nil
	}
	if err := plan.ValidateGitServer(server); err != nil {
		return "", condition.Invalid("InvalidSpec", "%s", err)
	}
	provider, err := s.Connect(ctx, class)
	if err != nil {
		return "", err
	}
	account, err := provider.Account(ctx)
	if err != nil {
		return "", s.Explain(server, "signing in", err)
	}
	if path := plan.ParentGroup(server); path != "" {
		if parent, err := provider.Group(ctx, path); err != nil {
			return "", s.Explain(server, "reading group "+path, err)
		} else if parent == nil || parent.Deleting {
			return "", &condition.Problem{Reason: "ParentGroupNotFound", Stalled: true, RetryAfter: deniedRetry, Message: fmt.Sprintf(
				"spec.git.parentGroup: %s has no group %s that %s can see; make it, or correct the path", server.URL, path, account)}
		}
	}
	return fmt.Sprintf("signed in to %s as %s", server.URL, account), nil
}

// OwnedGroup returns a class's provider and the workspace's group, whose mark it has just
// read. The group is nil if none is on record, or it is gone or no longer the workspace's.
func (s *Pool) OwnedGroup(ctx context.Context, workspace *v1alpha1.Workspace, class *v1alpha1.WorkspaceClass) (git.Provider, *git.Group, error) {
	provider, err := s.Connect(ctx, class)
	record := workspace.Status.Git
	if err != nil || record == nil {
		return provider, nil, err
	}
	group, err := provider.Group(ctx, record.Path)
	if err != nil || !plan.OwnsGroup(workspace, group) {
		return provider, nil, s.Explain(class.Spec.Git, "reading group "+record.Path, err)
	}
	return provider, group, nil
}

func (s *Pool) config(ctx context.Context, class *v1alpha1.WorkspaceClass) (git.Config, error) {
	var secret corev1.Secret
	key := plan.Credentials(class.Spec.Git, s.namespace)
	if err := s.client.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return git.Config{}, condition.Waiting("SecretNotFound",
			"spec.git.secretName of WorkspaceClass %s: there is no Secret %s; create it in that namespace", class.Name, key)
	} else if err != nil {
		return git.Config{}, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	// A Secret made from a file usually ends in a newline.
	line := func(name string) string { return strings.TrimRight(string(secret.Data[name]), "\r\n") }
	config := git.Config{
		URL: strings.TrimRight(class.Spec.Git.URL, "/"), CA: line("ca.crt"),
		Token: line("token"), Username: line("username"), Password: line("password"),
	}
	if config.Token == "" && (config.Username == "" || config.Password == "") {
		return config, condition.Invalid("InvalidSecret", "Secret %s holds no credentials; add the key token, or username and password", key)
	}
	return config, nil
}

// Explain turns a provider's failure into a problem that names the server.
func (s *Pool) Explain(server *v1alpha1.GitServer, doing string, err error) error {
	failed, ok := errors.AsType[*git.Error](err)
	if !ok {
		return err
	}
	what := fmt.Sprintf("%s on %s: %v", doing, server.URL, failed)
	switch {
	case failed.Denied():
		return &condition.Problem{
			Reason: "Unauthorized", Stalled: true, RetryAfter: deniedRetry,
			Message: fmt.Sprintf("%s; put credentials that may do this in Secret %s/%s", what, s.namespace, server.SecretName),
		}
	case failed.Refused():
		if !failed.Unsent {
			what += "; put that right on the server, or use another name"
		}
		return &condition.Problem{Reason: "Refused", Stalled: true, RetryAfter: deniedRetry, Message: what}
	}
	return &condition.Problem{
		Reason: "GitUnavailable", RetryAfter: max(git.Backoff, failed.RetryAfter),
		Message: what + "; check the server, and the class's spec.git.url",
	}
}

// ClassesUsing returns the names of the classes that sign in with a Secret.
func (s *Pool) ClassesUsing(ctx context.Context, secret client.Object) []string {
	if secret.GetNamespace() != s.namespace {
		return nil
	}
	var classes v1alpha1.WorkspaceClassList
	if err := s.client.List(ctx, &classes); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the classes that a Secret concerns")
	}
	var names []string
	for _, class := range classes.Items {
		if spec := class.Spec; spec.Git != nil && spec.Git.SecretName == secret.GetName() ||
			spec.Registry != nil && spec.Registry.SecretName == secret.GetName() {
			names = append(names, class.Name)
		}
	}
	return names
}
