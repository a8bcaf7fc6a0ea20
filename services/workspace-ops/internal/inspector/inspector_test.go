package inspector

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/shared/condition"
	"quintet.dev/shared/inspect"
)

func TestProgress(t *testing.T) {
	g := NewWithT(t)
	workspace := &v1alpha1.Workspace{Status: v1alpha1.WorkspaceStatus{Conditions: []metav1.Condition{
		condition.False(condition.Ready, "GitUnavailable", ""), condition.False(v1alpha1.GitReadyCondition, "GitUnavailable", ""),
		condition.True(v1alpha1.NamespacesReadyCondition, "Provisioned", ""), condition.True(v1alpha1.RegistryReadyCondition, "NotConfigured", ""),
	}}}
	g.Expect(summary(workspace).Progress).To(Equal(&inspect.Progress{Done: 1, Total: 2, Unit: "parts"}))
	environment := &v1alpha1.Environment{}
	g.Expect(summary(environment).Progress).To(BeNil())
	environment.Status.Apps = []v1alpha1.AppStatus{{Current: "a", Offered: "a"}, {Current: "a", Offered: "b"}, {Offered: "c"}}
	g.Expect(summary(environment).Progress).To(Equal(&inspect.Progress{Done: 1, Total: 3, Unit: "apps"}))
}

func TestOnlyTheServerThatAClassNamesIsBlamed(t *testing.T) {
	for message, want := range map[string]string{
		"signing in on http://git:30: no answer":             "Server",
		"signing in on http://git:3000: no answer":           "",
		"there is no Secret ops/git; create it":              "Secret",
		"put credentials that may do this in Secret ops/git": "Secret",
		"there is no Secret ops/git-registry; create it":     "",
	} {
		var blamed string
		node := serverNode(inspect.Ref{Kind: "Server", Name: "http://git:30"}, "git", inspect.Summary{State: inspect.Waiting, Message: message})
		if way := node.Blocker(); len(way) > 0 {
			blamed = way[len(way)-1].Kind
		}
		NewWithT(t).Expect(blamed).To(Equal(want), message)
	}
}

func TestASecretsKeysAreKnownFromWhoWroteThem(t *testing.T) {
	g, secret := NewWithT(t), &corev1.Secret{}
	for manager, fields := range map[string]string{
		"quintet-workspace-ops": `{"f:data":{".":{},"f:blank":{},"f:both":{}}}`, "kubectl": `{"f:stringData":{"f:both":{},"f:own":{}}}`,
	} {
		entry := metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: &metav1.FieldsV1{}}
		g.Expect(entry.FieldsV1.UnmarshalJSON([]byte(fields))).To(Succeed())
		secret.ManagedFields = append(secret.ManagedFields, entry)
	}
	g.Expect(outline(secret)).To(Equal(map[string][]byte{"blank": {}, "both": []byte("unread"), "own": []byte("unread")}))
}
