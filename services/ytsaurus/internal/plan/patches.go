package plan

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/shared/apply"
	"quintet.dev/shared/condition"
)

const (
	patchApplied = "CypressPatchApplied"

	reasonPatchBuildFailed, reasonPatchApplyFailed = "PatchBuildFailed", "PatchApplyFailed"
	// patchKey holds a whole patch set. A component's key has its stem in front.
	patchKey = "cypress-patch.yson"
)

func stemOf(part component.Component) string { return part.Stem() + "-" }

// overridden returns a patch set followed by the one under a key of the overrides.
func (p *planner) overridden(text, key string) (string, error) {
	extra := p.overrides()[key]
	if strings.TrimSpace(extra) == "" {
		return text, nil
	}
	if _, err := cypress.ParsePatches(extra); err != nil {
		return text, p.badOverride(fmt.Errorf("key %s: %w", key, err))
	}
	return config.JoinPatches(text, extra)
}

func (p *planner) wantedPatches(part component.Component) (string, error) {
	return p.overridden(yson.Marshal(part.Patches), stemOf(part)+patchKey)
}

// storedPatches returns a patch set from the cluster's record of them, or "" if it has no such set.
func (p *planner) storedPatches(key string) string {
	if live := p.seen.ConfigMaps[component.PatchRecordName(p.cluster)]; live != nil {
		if _, err := cypress.ParsePatches(live.Data[key]); err == nil {
			return live.Data[key]
		}
	}
	return ""
}

// patchRecord returns the ConfigMap of Cypress patches. A server's current patch is the one
// that its pods were started with, since it tells others how to reach them.
func (p *planner) patchRecord() (*corev1.ConfigMap, error) {
	data := map[string]string{}
	set := func(stem, text string) {
		previous := p.storedPatches(stem + patchKey)
		if previous == "" || yson.Same(previous, text) {
			previous = p.storedPatches(stem + "previous-" + patchKey)
		}
		data[stem+patchKey] = text
		if previous != "" {
			data[stem+"previous-"+patchKey] = previous
		}
	}
	description := ""
	if version := p.overridesVersion(); version != "" {
		description = "overrides-version: " + version + "\n"
	}
	var current, held []string
	for _, part := range p.components {
		text, err := p.wantedPatches(part)
		if err != nil {
			return nil, err
		}
		if s := p.servers[part.Title()]; s != nil && !yson.Same(s.applied.Patches, text) {
			data[stemOf(part)+"pending-"+patchKey] = text
			description += "pending: " + part.Stem() + "\n"
			held, text = append(held, text), s.applied.Patches
		}
		set(stemOf(part), text)
		current = append(current, text)
	}

	whole, err := config.JoinPatches(current...)
	if err == nil {
		whole, err = p.overridden(whole, patchKey)
	}
	if err == nil && len(held) > 0 {
		data["pending-"+patchKey], err = config.JoinPatches(held...)
	}
	if err != nil {
		return nil, err
	}
	set("", whole)
	wanted := component.PatchRecord(p.cluster, description, data)
	return carry(withVersion(wanted, p.overridesVersion()), p.seen.ConfigMaps[wanted.Name]), nil
}

// patches keeps the record of patches and, if able, has the current ones applied.
func (p *planner) patches(able bool, step *Step) verdict {
	wanted, err := p.patchRecord()
	var patches cypress.Patches
	if err == nil {
		patches, err = cypress.ParsePatches(wanted.Data[patchKey])
	}
	if err != nil {
		if condition.AsProblem(err) == nil {
			err = condition.Invalid("BadRecord", "the Cypress patches in the groups' records cannot be read: %v", err)
		}
		p.stall(err)
		step.Conditions = append(step.Conditions, condition.False(patchApplied, reasonPatchBuildFailed, "%v", err))
		return pending("%v", err)
	}
	step.Apply = append(step.Apply, apply.Object{Object: wanted})
	if p.offline() {
		step.Forget = append(step.Forget, patchApplied)
		return done
	}

	appliedVersion := ""
	if live := p.seen.ConfigMaps[wanted.Name]; live != nil {
		appliedVersion = live.Annotations[component.AnnotationOverridesVersion]
	}
	digest, was := p.digest(wanted.Data[patchKey]), p.storedDigest(patchApplied)
	if condition.IsTrue(p.owner, patchApplied) && appliedVersion == p.overridesVersion() && (was == "" || was == digest) {
		p.digests[patchApplied] = digest
		return done
	}

	var outcome Outcome
	v := pending("the Cypress patch waits for the other components")
	if p.proxiesDown() {
		v = pending("the Cypress patch waits for the end of the shutdown")
	}
	if able {
		outcome, v = p.call(component.Client(p.cluster), "the Cypress patch", Call{
			Name: patchApplied, Digest: digest + p.overridesVersion(),
			Run: func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
				return nil, patches.Apply(ctx, client)
			},
		})
	}
	if v.works() {
		p.digests[patchApplied] = digest
		step.Conditions = append(step.Conditions, condition.True(patchApplied, "PatchApplied", "the patches in ConfigMap %s are applied", wanted.Name))
		return v
	}
	// The version is recorded only after applying, or a crash in between would lose the patch.
	withVersion(wanted, appliedVersion)
	reason := statusPending
	if outcome.Err != nil {
		reason = reasonPatchApplyFailed
	}
	step.Conditions = append(step.Conditions, condition.False(patchApplied, reason, "%s", v.message))
	return v
}
