package plan

import (
	"fmt"
	"strings"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/resource"
)

// SettledTemplate returns a template as AWS has it once it is made for that content and roll hash.
func SettledTemplate(tags map[string]string, data resource.TemplateData, hash string) *resource.Template {
	return &resource.Template{ID: "<the template's ID>", Tags: tags, DefaultVersion: 1, Versions: []resource.Version{{Number: 1, Description: Description(hash), Data: data}}}
}

// Foresee returns the step towards want for a pool whose group is as was asks, and whether
// its instances are then out of date. Both come from [Preview].
func Foresee(pool *infrav1.AWSMachinePool, was, want Wanted) (step Step, outdated bool) {
	pool = pool.DeepCopy()
	switch rolled := pool.Annotations[RolledAnnotation]; {
	case !strings.HasPrefix(rolled, hashVersion):
	case !resolved(want.Template):
		// The recorded hash covers values that only AWS knows, so it matches no preview's.
		pool.Annotations[RolledAnnotation] = was.RollHash
	case rolled == want.RollHash:
		// The instances have these inputs, whatever the stored spec asks.
		userData := was.Template.UserDataHash
		was.Template, was.RollHash = want.Template, rolled
		was.Template.UserDataHash = userData
	}
	seen := Seen{Template: SettledTemplate(was.Tags, was.Template, was.RollHash), Hooks: was.Hooks}
	seen.Group = &resource.Group{
		GroupSettings: was.Group, TemplateID: seen.Template.ID, TemplateVersion: resource.LatestVersion, Tags: was.Tags, Suspended: was.Suspended,
	}
	// A stub is then compared by its hash, which covers all but the signing of its URL.
	resigned := was.Stored != nil && want.Stored != nil && ((was.Stored.Presign > 0) != (want.Stored.Presign > 0) || was.Stored.Presign > want.Stored.Presign)
	want.Stored = nil
	if step = Next(pool, want, seen); resigned && len(step.NewVersion) == 0 {
		step.NewVersion = []string{"user data"}
	}
	return step, rollOwed(pool, want, seen)
}

// resolved reports whether a preview's roll hash is the real one: no description stands for a value in it.
func resolved(data resource.TemplateData) bool {
	data = canonical(data)
	data.UserDataHash = ""
	return !strings.Contains(fmt.Sprint(data), "<")
}
