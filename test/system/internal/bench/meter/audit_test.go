package meter

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAuditCountsEachRequestOnce(t *testing.T) {
	const (
		watch = `{"stage":"ResponseStarted","verb":"watch","objectRef":{"resource":"pods"},"responseStatus":{"code":200}}
{"stage":"ResponseComplete","verb":"watch","objectRef":{"resource":"pods"},"responseStatus":{"code":200}}
`
		conflict = `{"stage":"ResponseComplete","verb":"update","objectRef":{"resource":"pods","subresource":"status"},"responseStatus":{"code":409}}
`
		dryRun = `{"stage":"ResponseComplete","verb":"create","requestURI":"/x?dryRun=All","objectRef":{"resource":"jobs"},"responseStatus":{"code":201}}
`
	)
	g := NewWithT(t)
	audit := Audit{Path: filepath.Join(t.TempDir(), "audit.log")}
	for _, step := range []struct {
		log           string
		reads, writes int
		sorts         map[string]int
	}{
		{watch + conflict + dryRun[:20], 1, 1, map[string]int{"watch pods 200": 1, "update pods/status 409": 1}},
		{watch + conflict + dryRun, 0, 1, map[string]int{"create jobs 201 (dry run)": 1}},
		{watch + conflict + dryRun, 0, 0, map[string]int{}},
	} {
		g.Expect(os.WriteFile(audit.Path, []byte(step.log), 0o600)).To(Succeed())
		requests, err := audit.Next()
		g.Expect(err).NotTo(HaveOccurred())
		reads, writes, sorts := Count(requests)
		g.Expect([]int{reads, writes}).To(Equal([]int{step.reads, step.writes}))
		g.Expect(sorts).To(Equal(step.sorts))
	}
}
