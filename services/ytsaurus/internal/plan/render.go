package plan

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/shared/apply"
)

// Objects returns what a new cluster consists of once it runs, in the order of its making.
// The records are left out, and Secrets have no token.
func Objects(c layout.Cluster) ([]client.Object, error) {
	p := &planner{cluster: c, components: component.All(c), servers: map[string]*server{}}
	for _, part := range p.components {
		if part.Server != nil {
			s, err := p.newServer(part, nil)
			if err != nil {
				return nil, err
			}
			p.servers[part.Title()] = s
		}
	}
	target := p.servers[c.Primary().Title()].applied.target()

	var objects []client.Object
	for _, part := range p.components {
		if part.Token {
			secret := part.Secret(part.TokenSecrets()[0], nil)
			secret.Data = nil
			objects = append(objects, secret)
		}
		if s := p.servers[part.Title()]; s != nil {
			for _, object := range p.serverObjects(s, apply.Object{Object: s.statefulSet()}) {
				if _, isRecord := object.Object.(*appsv1.ControllerRevision); !isRecord {
					objects = append(objects, object.Object)
				}
			}
		}
		for i, job := range part.Jobs() {
			if !slices.ContainsFunc(part.Jobs()[i+1:], func(later component.Job) bool { return later.Name == job.Name }) {
				objects = append(objects, part.JobConfigMap(job, target), part.Job(job, target))
			}
		}
	}
	patches, err := p.patches()
	if err != nil {
		return nil, err
	}
	return append(objects, patches), nil
}
