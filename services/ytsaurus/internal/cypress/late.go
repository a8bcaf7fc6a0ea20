package cypress

import (
	"context"
	"crypto/sha256"
	"fmt"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// Media makes the media that were added after the masters' first run.
func Media(names []string) Setup {
	var setup Setup
	for _, name := range names {
		setup = append(setup, medium{name})
	}
	return setup
}

// medium is a medium on which the account sys has room. A limit that is not zero stays.
type medium struct{ Name string }

func (m medium) ensure(ctx context.Context, s session) error {
	if err := (object{Type: "domestic_medium", Directory: "//sys/media", Name: m.Name}).ensure(ctx, s); err != nil {
		// Older servers know the type by another name.
		if !ytclient.HasCode(err, ytclient.CodeGeneric) || (object{Type: "medium", Directory: "//sys/media", Name: m.Name}).ensure(ctx, s) != nil {
			return err
		}
	}
	path := ytclient.Child("//sys/accounts/sys/@resource_limits/disk_space_per_medium", m.Name)
	limit, err := ytclient.GetAs[yson.Int](ctx, s.Client, path)
	if err != nil && !missing(err) || limit != 0 {
		return err
	}
	return s.Set(ctx, path, yson.Int(1<<30))
}

// Admin makes the superuser of a Secret that came late or has changed. The password, and the
// token given to [Setup.Apply], may be empty. The set-up's digest does not depend on them.
func Admin(name, password string) Setup {
	setup := Setup{object{Type: "user", Directory: users, Name: name}, member{"superusers", name}}
	if password != "" {
		setup = append(setup, passwordOf{name, hexSHA256(password)})
	}
	return append(setup, optionalLogin{name})
}

type optionalLogin login

func (l optionalLogin) ensure(ctx context.Context, s session) error {
	if s.token == "" {
		return nil
	}
	return login(l).ensure(ctx, s)
}

type passwordOf struct{ user, hash string }

// GoString keeps the hash out of the digest, which is stored where guesses could be tried against it.
func (p passwordOf) GoString() string { return "password of " + p.user }

func (p passwordOf) ensure(ctx context.Context, s session) error {
	var stored [2]yson.String
	for i, attribute := range []string{"/@password_salt", "/@hashed_password"} {
		var err error
		if stored[i], err = ytclient.GetAs[yson.String](ctx, s.Client, ytclient.Child(users, p.user)+attribute); err != nil && !missing(err) {
			return err
		}
	}
	// A server that hashes another way only gets the same password again.
	if salt, hashed := string(stored[0]), string(stored[1]); hashed == hexSHA256(salt+p.hash) {
		return nil
	}
	return s.SetPassword(ctx, p.user, p.hash)
}

func hexSHA256(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
