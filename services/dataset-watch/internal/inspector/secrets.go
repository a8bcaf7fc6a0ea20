package inspector

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/inspect"
)

// No Secret's values are read. The plan gets each value's address in its place, so it
// sees an option move to another key, and cannot see a key get another value.

// standInSecrets fills the Secrets that the plan reads. A config that is kept in a Secret
// is taken to be what before, which may be nil, has.
func (p *planner) standInSecrets(seen *plan.Observed, before *plan.Plan) {
	for _, key := range seen.NeededSecrets() {
		found := seen.Secrets[key]
		if found == nil && !slices.Contains(p.unread, refTo("Secret", key)) {
			continue
		}
		standIn := &corev1.Secret{Data: map[string][]byte{}}
		var known []string
		if found != nil && !p.isProposed(found) {
			known = keysOf(found)
		}
		for _, option := range plan.EncryptOptions(seen.Dataset) {
			if ref := option.ValueFrom.SecretKeyRef; ref.Name == key.Name && (len(known) == 0 || slices.Contains(known, ref.Key)) {
				standIn.Data[ref.Key] = []byte(ref.Name + "/" + ref.Key)
			}
		}
		seen.Secrets[key] = standIn
	}
	if before == nil {
		return
	}
	for _, object := range before.Objects {
		config, ok := object.Object.(*corev1.Secret)
		switch {
		case !ok || config.Name != plan.ConfigName(seen.Key.Name):
		case seen.ConfigSecret != nil:
			seen.ConfigSecret.Data = config.Data
		case slices.Contains(p.unread, p.cluster.Ref(config)):
			seen.ConfigSecret = config.DeepCopy()
			seen.ConfigSecret.ResourceVersion = "unread"
		}
	}
}

func (p *planner) isProposed(object client.Object) bool {
	return slices.ContainsFunc(p.cluster.Proposals(), func(proposal inspect.Proposal) bool { return p.cluster.Ref(proposal.Object) == p.cluster.Ref(object) })
}

// keysOf returns a stored Secret's keys, which its metadata lists with their writers, or none if it does not.
func keysOf(secret *corev1.Secret) (keys []string) {
	for _, entry := range secret.ManagedFields {
		keys = append(keys, writtenKeys(entry)...)
	}
	return keys
}

func writtenKeys(entry metav1.ManagedFieldsEntry) (keys []string) {
	var fields map[string]map[string]json.RawMessage
	if entry.FieldsV1 == nil {
		return nil
	}
	if encoded, err := entry.FieldsV1.MarshalJSON(); err != nil || json.Unmarshal(encoded, &fields) != nil {
		return nil
	}
	for _, field := range []string{"f:data", "f:stringData"} {
		for name := range fields[field] {
			if key, ok := strings.CutPrefix(name, "f:"); ok {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// secretChild plans a Secret of the runtime's. Its recorded hash is of the values, so no dry run can tell.
func (p *planner) secretChild(o *outcome, seen *plan.Observed, next *plan.Plan, want *corev1.Secret) error {
	live, change := seen.CopiedSecret, ""
	if want.Name == plan.ConfigName(seen.Key.Name) {
		live, change = seen.ConfigSecret, next.Felt.Config
	}
	switch {
	case live == nil && (seen.DaemonSet == nil || !p.couldNotRead("Secret")):
		return p.change(o, nil, want, "")
	case change != "":
		o.changes = append(o.changes, inspect.Change{Action: inspect.Update, Ref: p.cluster.Ref(want), Note: change})
	}
	return nil
}

// warnOfSecrets says who would feel a new value in a Secret that is applied again.
func (p *planner) warnOfSecrets(o *outcome, seen *plan.Observed) {
	for _, proposal := range p.cluster.Proposals() {
		_, isSecret := proposal.Object.(*corev1.Secret)
		if !isSecret || proposal.Stored == nil || seen.Secrets[client.ObjectKeyFromObject(proposal.Object)] == nil {
			continue
		}
		name, pods := proposal.Object.GetName(), len(seen.FusePods())
		switch {
		case seen.ConfigSecret != nil:
			o.unchecked = append(o.unchecked, "the values of Secret "+name+" were not compared; a new one rewrites Secret "+seen.ConfigSecret.Name)
		case pods > 0:
			o.unchecked = append(o.unchecked, "the values of Secret "+name+" were not compared; a new one reaches "+inspect.Count(pods, "FUSE pod")+" with no restart")
		}
	}
}
