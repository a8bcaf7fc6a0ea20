package proof

import (
	"context"
	"fmt"
	"net/http"

	"code.gitea.io/sdk/gitea"

	"quintet.dev/test/kit/proof"
)

// repositoryVolatile matches the numbers that Gitea gives out.
const repositoryVolatile = `^Repository .* status\.(?:git\.id|maintainers\[.*\]\.gitAccount)=(\d+)$`

// sharedRepository has two Repositories share one repository, which goes with the last.
func sharedRepository(git gitServer) proof.Scenario {
	cart := func(environment, spec string) string {
		return fmt.Sprintf(`{apiVersion: workspace.quintet.dev/v1alpha1, kind: Repository,
  metadata: {name: cart, namespace: "${RUN}-%s"}, spec: {deletionPolicy: Delete, %s}}`, environment, spec)
	}
	withAccounts := fmt.Sprintf(`{apiVersion: workspace.quintet.dev/v1alpha1, kind: WorkspaceClass, metadata: {name: "${RUN}"},
  spec: {git: {provider: Gitea, url: %q, secretName: gitea, createUsers: true}, environments: [{name: dev}, {name: prod}]}}`, git.URL)
	return proof.Scenario{
		Name: "repository", Spacing: 3,
		Steps: []proof.Step{
			proof.Apply(stream(withAccounts, workspace(`members: [{user: "${RUN}-pia", email: "${RUN}-pia@example.com", role: developer}]`)),
				`^Environment ${RUN}-prod/prod status.conditions\[Ready\].reason=Mirrored$`,
			).Given(),
			proof.Apply(stream(cart("dev", `description: Early, maintainers: ["${RUN}-pia"]`), cart("prod", "description: Late")),
				`^Repository ${RUN}-prod/cart status.conditions\[Ready\].reason=Shared$`,
				`^Repository ${RUN}-prod/cart status.git.created=true$`,
				`^gitea ${RUN}/cart is.description=Early$`,
				`^gitea ${RUN}/cart is.maintainers.*pia`,
			),
			proof.Delete(cart("dev", ""), `!^Repository ${RUN}-dev/`, `^gitea ${RUN}/cart is.description=Late$`, `!^gitea ${RUN}/cart is.maintainers.*pia`),
			proof.Delete(cart("prod", ""), `!^Repository `, `!^gitea ${RUN}/cart `),
		},
	}
}

// withRepository adds the run's repository, if it has one, to what a state holds.
func (s gitServer) withRepository(state func(context.Context, *proof.Run) (map[string]any, error)) func(context.Context, *proof.Run) (map[string]any, error) {
	return func(ctx context.Context, run *proof.Run) (map[string]any, error) {
		held, err := state(ctx, run)
		if err != nil || len(held) == 0 {
			return held, err
		}
		repo, response, err := s.api(ctx).GetRepo(run.Prefix, "cart")
		var users []*gitea.User
		if err == nil {
			users, response, err = s.api(ctx).ListCollaborators(run.Prefix, "cart", gitea.ListCollaboratorsOptions{})
		}
		if response != nil && response.StatusCode == http.StatusNotFound {
			return held, nil
		} else if err != nil {
			return nil, err
		}
		var maintainers []string
		for _, user := range users {
			maintainers = append(maintainers, user.UserName)
		}
		held[repo.FullName] = map[string]any{"description": repo.Description, "private": repo.Private, "maintainers": maintainers}
		return held, nil
	}
}
