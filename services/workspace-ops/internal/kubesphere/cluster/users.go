package cluster

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"quintet.dev/services/workspace-ops/internal/kubesphere"
)

// personChanged hides the write that KubeSphere makes at each sign-in.
var personChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, _ := kubesphere.PersonOf(kubesphere.Newest(e.ObjectOld).(*kubesphere.User))
	after, _ := kubesphere.PersonOf(kubesphere.Newest(e.ObjectNew).(*kubesphere.User))
	return before != after
}}

// Users returns everybody but KubeSphere's own admin. Known is false if the kind is not installed.
func (c *Cluster) Users(ctx context.Context) (people []kubesphere.Person, known bool, err error) {
	users, known, err := list[*kubesphere.User](ctx, c, c.cache, c.users)
	for _, user := range users {
		if person, ok := kubesphere.PersonOf(user); ok {
			people = append(people, person)
		}
	}
	return people, known, err
}

// UserGone asks the API server whether somebody has deleted a User. One that went with its CRD does not count.
func (c *Cluster) UserGone(ctx context.Context, name string) (bool, error) {
	user, version, err := find[*kubesphere.User](ctx, c, c.manager.GetAPIReader(), c.users, client.ObjectKey{Name: name})
	if user != nil || version == "" {
		return false, err
	}
	installation, err := c.users.Installed(ctx)
	return installation != "", err
}

// UserEvents has the changes to people. If all is not nil, its requests are queued when the kind comes or goes.
func (c *Cluster) UserEvents(events handler.EventHandler, all func(context.Context) []reconcile.Request) source.Source {
	return c.users.Source(events, all, personChanged)
}

// UsersInstallation asks the API server for the UID of the Users' CRD, which is "" if there is none.
func (c *Cluster) UsersInstallation(ctx context.Context) (string, error) {
	uid, err := c.users.Installed(ctx)
	return string(uid), err
}
