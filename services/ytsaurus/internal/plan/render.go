package plan

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/apply"
)

// Render returns what a new cluster consists of once it runs, given its overrides or nil.
// The records are left out, and Secrets have no token.
func Render(c layout.Cluster, overrides *corev1.ConfigMap) ([]client.Object, error) {
	p, err := newPlanner(c, Observed{Overrides: overrides})
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	for _, part := range p.components {
		if part.Heaters != nil {
			heaters, err := p.wantedHeaters(part)
			if err != nil {
				return nil, err
			}
			for _, heater := range heaters {
				objects = append(objects, heater)
			}
		}
		for _, described := range part.TokenSecrets() {
			secret := part.Secret(described, nil)
			secret.Data = nil
			objects = append(objects, secret)
		}
		if s := p.servers[part.Title()]; s != nil {
			if s.badOverride != nil {
				return nil, s.badOverride
			}
			set, _ := s.workloadObject(part.Instances())
			for _, object := range p.serverObjects(s, apply.Object{Object: set}) {
				if _, isRecord := object.Object.(*appsv1.ControllerRevision); !isRecord {
					objects = append(objects, object.Object)
				}
			}
		}
		jobs := part.Jobs()
		for i, job := range jobs {
			if !slices.ContainsFunc(jobs[i+1:], func(later component.Job) bool { return later.Name == job.Name }) {
				target := p.target(part, job)
				objects = append(objects, part.JobConfigMap(job, target), part.Job(job, target))
			}
		}
	}
	patches, err := p.patchRecord()
	if err != nil {
		return nil, err
	}
	return append(objects, patches), nil
}
