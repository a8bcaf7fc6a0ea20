package test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const shippedFolder = "../../../deploy/aws-pools/"

// checkedOnOurBehalf are the permissions that AWS demands of a caller beyond the call itself.
var checkedOnOurBehalf = []string{"ec2:RunInstances", "iam:PassRole", "iam:CreateServiceLinkedRole"}

// permissionFor returns the permission that a call needs from the shipped policies, if any.
func permissionFor(call string) (permission string, needed bool) {
	// STS lets anyone ask who they are, and a role is granted to its source identity by name.
	if call == "sts:GetCallerIdentity" || call == "sts:AssumeRole" {
		return "", false
	}
	return cmp.Or(map[string]string{
		"s3:ListObjectsV2": "s3:ListBucket", "s3:HeadObject": "s3:GetObject", "s3:DeleteObjects": "s3:DeleteObject",
	}[call], call), true
}

func permissionsFor(calls []string) (permissions []string) {
	for _, call := range calls {
		if permission, needed := permissionFor(call); needed {
			permissions = append(permissions, permission)
		}
	}
	return permissions
}

func allowedActions(g Gomega) (actions []string) {
	for _, name := range []string{"iam-policy.json", "iam-policy-enable-iam.json"} {
		text, err := os.ReadFile(shippedFolder + name)
		g.Expect(err).NotTo(HaveOccurred())
		var policy struct {
			Statement []struct {
				Effect string
				Action []string
			}
		}
		g.Expect(json.Unmarshal(text, &policy)).To(Succeed())
		for _, statement := range policy.Statement {
			g.Expect(statement.Effect).To(Equal("Allow"))
			actions = append(actions, statement.Action...)
		}
	}
	return actions
}

// without returns the distinct members of all that are not in some.
func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(a string) bool { return slices.Contains(some, a) })
}

var _ = AfterEach(func() {
	Expect(without(permissionsFor(calls.Actions()), allowedActions(Default))).To(BeEmpty(), "calls that the IAM policies in deploy/aws-pools do not allow")
})

// clientCall matches an operation of one of a session's clients, or the signing of a URL for one.
var clientCall = regexp.MustCompile(`\bs\.(ec2|eks|iam|s3|scaling|ssm|sts)\.(?:Presign)?([A-Z]\w+)`)

func TestTheIAMPoliciesAllowExactlyWhatTheCodeCalls(t *testing.T) {
	g := NewWithT(t)
	files, err := filepath.Glob("../internal/cloud/*.go")
	g.Expect(err).NotTo(HaveOccurred())
	var inCode []string
	for _, file := range slices.DeleteFunc(files, func(f string) bool { return strings.HasSuffix(f, "_test.go") }) {
		source, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		for _, match := range clientCall.FindAllStringSubmatch(string(source), -1) {
			inCode = append(inCode, strings.Replace(match[1], "scaling", "autoscaling", 1)+":"+match[2])
		}
	}
	needed, allowed := append(permissionsFor(inCode), checkedOnOurBehalf...), allowedActions(g)
	g.Expect(without(needed, allowed)).To(BeEmpty(), "needed, but not allowed")
	g.Expect(without(allowed, needed)).To(BeEmpty(), "allowed, but never needed")
}
