// Package cypress is what the operator does to a cluster over HTTP: set-ups, patches and
// health checks. Set-ups and patches are plain data, which a plan can return.
package cypress

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// Setup is a list of effects. It holds no token.
type Setup []Step

// Step is one effect. Each looks before it writes, and none takes another's effect as
// proof of its own, so a set-up may be stopped after any call and run again.
type Step interface {
	ensure(ctx context.Context, s session) error
}

type session struct {
	*ytclient.Client
	// token is the one to register, not the one that the client logs in with.
	token string
}

// Apply writes what is missing, in order. Its user, if it makes one, gets the token.
func (s Setup) Apply(ctx context.Context, client *ytclient.Client, token string) error {
	for _, step := range s {
		if err := step.ensure(ctx, session{client, strings.TrimSpace(token)}); err != nil {
			return err
		}
	}
	return nil
}

// Digest changes when the steps do.
func (s Setup) Digest() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", []Step(s))))
}

// node is a Cypress node. One that exists keeps its attributes.
type node struct {
	Type, Path string
	Attributes yson.Map
}

func (n node) ensure(ctx context.Context, s session) error {
	if found, err := s.Exists(ctx, n.Path); found || err != nil {
		return err
	}
	return s.CreateNode(ctx, n.Type, n.Path, n.Attributes)
}

// object is a named object, which the server lists in Directory. One that exists keeps its attributes.
type object struct {
	Type, Directory, Name string
	Attributes            yson.Map
}

func (o object) ensure(ctx context.Context, s session) error {
	if found, err := s.Exists(ctx, ytclient.Child(o.Directory, o.Name)); found || err != nil {
		return err
	}
	return s.CreateObject(ctx, o.Type, o.Attributes.With("name", yson.String(o.Name)))
}

// member is a user's place in a group.
type member struct{ Group, User string }

func (m member) ensure(ctx context.Context, s session) error {
	groups, err := ytclient.GetAs[yson.List](ctx, s.Client, ytclient.Child(users, m.User)+"/@member_of")
	if err != nil || holds(groups, yson.String(m.Group)) {
		return err
	}
	return s.AddMember(ctx, m.Group, m.User)
}

// login lets the session's token log in as User.
type login struct{ User string }

func (l login) ensure(ctx context.Context, s session) error {
	if s.token == "" {
		return errors.New("the Secret of " + l.User + " has an empty token; remove that key, and a token is made")
	}
	path, user := "//sys/cypress_tokens/"+hexSHA256(s.token), yson.String(l.User)
	if err := (node{"map_node", path, yson.Dict{"user": user}.Map()}).ensure(ctx, s); err != nil {
		return err
	}
	// Taking over a token that two Secrets share would lock out its first user, perhaps the operator.
	owner, err := ytclient.GetAs[yson.String](ctx, s.Client, path+"/@user")
	switch {
	case ytclient.HasCode(err, ytclient.CodeNoSuchPath):
		return s.Set(ctx, path+"/@user", user)
	case err == nil && owner != user:
		return fmt.Errorf("the token in the Secret of %s belongs to %s; give each user a token of its own", user, owner)
	}
	return err
}

// value is what a path holds.
type value struct {
	Path  string
	Value yson.Value
}

func (v value) ensure(ctx context.Context, s session) error {
	return put(ctx, s.Client, v.Path, v.Value)
}

// entries are some of the keys of the map at Path. Its others stay.
type entries struct {
	Path    string
	Entries yson.Map
}

func (e entries) ensure(ctx context.Context, s session) error {
	have, err := ytclient.GetAs[yson.Map](ctx, s.Client, e.Path)
	want := have
	for _, entry := range e.Entries {
		want = want.With(entry.Key, entry.Value)
	}
	if err != nil || yson.Equal(have, want) {
		return err
	}
	return s.Set(ctx, e.Path, want)
}

// copied is a path that holds what another does, in a map under Key if that is set.
type copied struct{ From, Path, Key string }

func (c copied) ensure(ctx context.Context, s session) error {
	v, err := s.Get(ctx, c.From)
	if err != nil {
		return err
	}
	if c.Key != "" {
		v = yson.Nest(v, c.Key)
	}
	return put(ctx, s.Client, c.Path, v)
}

// grant is an entry in the ACL of Path. Others' entries stay.
type grant struct {
	Path  string
	Entry yson.Map
}

func (g grant) ensure(ctx context.Context, s session) error {
	return put(ctx, s.Client, g.Path+"/@acl/end", g.Entry)
}

// cells is the least number of tablet cells in a bundle.
type cells struct {
	Bundle string
	Count  int
}

func (c cells) ensure(ctx context.Context, s session) error {
	count, err := ytclient.GetAs[yson.Int](ctx, s.Client, ytclient.Child(bundles, c.Bundle)+"/@tablet_cell_count")
	for ; err == nil && int(count) < c.Count; count++ {
		err = s.CreateObject(ctx, "tablet_cell", yson.Dict{"tablet_cell_bundle": yson.String(c.Bundle)}.Map())
	}
	return err
}

// mounted is a table that is not unmounted. One that is frozen, or on its way, is left alone.
type mounted struct{ Path string }

func (m mounted) ensure(ctx context.Context, s session) error {
	state, err := ytclient.GetAs[yson.String](ctx, s.Client, m.Path+"/@tablet_state")
	if err != nil || state != "unmounted" {
		return err
	}
	return s.MountTable(ctx, m.Path)
}

// holds reports whether a list has an item that says all that want does. A server fills in
// an ACL entry's defaults and reorders its permissions, so equality would be too strict.
func holds(list yson.List, want yson.Value) bool {
	return slices.ContainsFunc(list, func(have yson.Value) bool { return covers(have, want) })
}

func covers(have, want yson.Value) bool {
	switch want := want.(type) {
	case yson.Map:
		have, ok := have.(yson.Map)
		return ok && !slices.ContainsFunc(want, func(entry yson.Entry) bool {
			found, _ := have.Get(entry.Key)
			return !covers(found, entry.Value)
		})
	case yson.List:
		have, ok := have.(yson.List)
		return ok && len(have) == len(want) && !slices.ContainsFunc(want, func(item yson.Value) bool { return !holds(have, item) })
	}
	return yson.Equal(have, want)
}
