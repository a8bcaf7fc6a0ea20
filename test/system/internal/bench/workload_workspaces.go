package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	workspace "quintet.dev/api/workspace/v1alpha1"
)

const (
	workspaceManifest = `
apiVersion: workspace.quintet.dev/v1alpha1
kind: Workspace
metadata: {name: team%[1]d}
spec:
  members: [{user: user%[1]d, email: user%[1]d@example.com, role: developer}]
  environments: [{name: dev}, {name: test}, {name: prod}]`

	appManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: team%[2]d-dev, labels: {app.kubernetes.io/name: %[1]s}}
spec: ` + deploymentSpec

	appServiceManifest = `
apiVersion: v1
kind: Service
metadata: {name: %[1]s, namespace: team%[2]d-dev, labels: {app.kubernetes.io/name: %[1]s}}
spec: {selector: {app: %[1]s}, ports: [{port: 80}]}`
)

// workspaces is teams with a Git group, a registry project, three environments and five apps.
func workspaces(n int) fleet {
	const environments, apps = 3, 5
	ready := expect(n, "workspaces Ready", func(w *workspace.Workspace) bool { return meta.IsStatusConditionTrue(w.Status.Conditions, "Ready") })
	running := func(want int, image string) goal {
		return expect(want, "Deployments ready on the image", func(d *appsv1.Deployment) bool { return runs(d, image) })
	}
	return fleet{
		outside: []string{"gitea", "harbor-standin"},
		prepare: func(ctx context.Context, s *stage) error {
			return errors.Join(drive(ctx, s, s.rollOut), drive(ctx, s, s.giveAccount), s.Apply(ctx, "services/workspace-ops/test/sandbox"),
				each(ctx, n, func(_ context.Context, i int) error { return s.signUp(fmt.Sprint("user", i)) }))
		},
		phases: []phase{
			{"Create the workspaces", func(ctx context.Context, s *stage) error {
				return each(ctx, n, func(ctx context.Context, i int) error { return s.create(ctx, workspaceManifest, i) })
			}, []goal{ready, expect(n*environments, "environments", func(*workspace.Environment) bool { return true })}},
			{"Create the apps", func(ctx context.Context, s *stage) error {
				return each(ctx, n*apps, func(ctx context.Context, i int) error {
					app := fmt.Sprint("app-", i%apps)
					return errors.Join(s.create(ctx, appManifest, app, i/apps), s.create(ctx, appServiceManifest, app, i/apps))
				})
			}, []goal{
				running(n*apps*environments, oldImage),
				expect(n*apps*environments, "Services", func(s *corev1.Service) bool { return s.Spec.Selector["app"] != "" }),
			}},
			{oneChange + ": one app's image", func(ctx context.Context, s *stage) error {
				return s.replace(ctx, &appsv1.Deployment{ObjectMeta: named("team0-dev", "app-0")}, "/spec/template/spec/containers/0/image", strconv.Quote(newImage))
			}, []goal{running(environments, newImage)}},
		},
	}
}

// signUp gives a user an account on the registry, where the service makes none.
func (s *stage) signUp(user string) error {
	response, err := http.Post(s.Harbor.URL+"/standin/users", "application/json", strings.NewReader(fmt.Sprintf(`{"Name":%q}`, user)))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("signing up %s: %s", user, response.Status)
	}
	return nil
}
