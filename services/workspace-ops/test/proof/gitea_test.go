package proof

import (
	"context"
	"net/http"

	"code.gitea.io/sdk/gitea"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

// gitServer is the sandbox's Gitea, as its administrator sees it. A run's organisation is
// named by its prefix.
type gitServer struct{ kit.Gitea }

func (s gitServer) api(ctx context.Context) *gitea.Client {
	// Only the version check can fail, and an empty version turns it off.
	api, _ := gitea.NewClient(s.URL, gitea.SetToken(s.Token), gitea.SetGiteaVersion(""), gitea.SetContext(ctx))
	return api
}

// state follows a renamed organisation, which then shows under its new name.
func (s gitServer) state(ctx context.Context, run *proof.Run) (map[string]any, error) {
	org, response, err := s.api(ctx).GetOrg(run.Prefix)
	if response != nil && response.StatusCode == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return map[string]any{org.Name: map[string]string{"description": org.Description, "visibility": org.Visibility}}, nil
}

func (s gitServer) hasOrganisation(ctx context.Context, run *proof.Run) (bool, error) {
	found, err := s.state(ctx, run)
	return len(found) > 0, err
}

func (s gitServer) delete(ctx context.Context, run *proof.Run) error {
	_, err := s.api(ctx).DeleteOrg(run.Prefix)
	return err
}

func (s gitServer) rename(ctx context.Context, run *proof.Run) error {
	_, err := s.api(ctx).RenameOrg(run.Prefix, gitea.RenameOrgOption{NewName: run.Prefix + "-moved"})
	return err
}

// edit leaves the mark, without which the organisation would no longer be the service's.
func (s gitServer) edit(ctx context.Context, run *proof.Run) error {
	org, _, err := s.api(ctx).GetOrg(run.Prefix)
	if err == nil {
		_, err = s.api(ctx).EditOrg(run.Prefix, gitea.EditOrgOption{Description: "Not " + org.Description, Visibility: gitea.VisibleTypePublic})
	}
	return err
}
