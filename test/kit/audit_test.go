package kit

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestDenied(t *testing.T) {
	for name, tc := range map[string]struct {
		code    int
		message string
		want    bool
	}{
		"a missing rule":                 {403, `pods is forbidden: User "u" cannot list resource "pods"`, true},
		"a missing rule for finalizers":  {403, "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on", true},
		"a kind that is only too new":    {403, "cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion a/v1 Kind A", false},
		"a namespace that is on its way": {403, "unable to create new content in namespace a because it is being terminated", false},
		"another failure":                {409, "the object has been modified", false},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), &Sandbox{Dir: t.TempDir()}
			event := fmt.Sprintf(`{"user": {"username": "system:serviceaccount:%s:quintet-a"}, "responseStatus": {"code": %d, "message": %q}}`, Namespace, tc.code, tc.message)
			g.Expect(os.Mkdir(filepath.Dir(s.auditLog()), 0o700)).To(Succeed())
			g.Expect(os.WriteFile(s.auditLog(), []byte(event), 0o600)).To(Succeed())
			g.Expect(s.Requests("a", time.Time{})).To(ConsistOf(Request{Code: tc.code, Denied: tc.want}))
		})
	}
}
