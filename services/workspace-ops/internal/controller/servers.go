package controller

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

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
	"quintet.dev/services/workspace-ops/internal/git/gitea"
	"quintet.dev/services/workspace-ops/internal/plan"
	"quintet.dev/shared/condition"
)

// deniedRetry is for rights that are granted on the server, where no watch sees it.
const deniedRetry = 15 * time.Second

// servers keeps one provider per class, so that its workspaces share connections
// and back off together.
type servers struct {
	client client.Reader
	// namespace is the service's own.
	namespace string

	mu      sync.Mutex
	byClass map[string]connection
}

type connection struct {
	config   git.Config
	provider git.Provider
}

// connect returns the provider of a class that has spec.git, with the credentials
// that its Secret holds now.
func (s *servers) connect(ctx context.Context, class *v1alpha1.WorkspaceClass) (git.Provider, error) {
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
	if known, ok := s.byClass[class.Name]; ok && known.config == config {
		return known.provider, nil
	}
	provider, err := gitea.New(config)
	if err != nil {
		return nil, condition.Invalid("InvalidSecret", "Secret %s/%s: %v; correct or remove that key", s.namespace, server.SecretName, err)
	}
	s.byClass[class.Name] = connection{config: config, provider: provider}
	return provider, nil
}

func (s *servers) config(ctx context.Context, class *v1alpha1.WorkspaceClass) (git.Config, error) {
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

// explain turns a provider's failure into a problem that names the server.
func (s *servers) explain(server *v1alpha1.GitServer, doing string, err error) error {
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
		return condition.Invalid("Refused", "%s; free that name on the server, or use another", what)
	}
	return &condition.Problem{
		Reason: "GitUnavailable", RetryAfter: max(git.Backoff, failed.RetryAfter),
		Message: what + "; check the server, and the class's spec.git.url",
	}
}

// classesUsing returns the names of the classes that sign in with a Secret.
func (s *servers) classesUsing(ctx context.Context, secret client.Object) []string {
	var names []string
	for _, class := range list(ctx, s.client, &v1alpha1.WorkspaceClassList{}).Items {
		if class.Spec.Git != nil && class.Spec.Git.SecretName == secret.GetName() {
			names = append(names, class.Name)
		}
	}
	return names
}
