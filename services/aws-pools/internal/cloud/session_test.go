package cloud

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/identity"
)

// serve makes a handler the only AWS that the test's sessions can reach.
func serve(t *testing.T, handler http.Handler) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": server.URL, "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": t.TempDir() + "/none", "AWS_SHARED_CREDENTIALS_FILE": t.TempDir() + "/none",
	} {
		t.Setenv(name, value)
	}
}

func TestEveryLinkOfAChainIsRenewedAndAChainedRoleLastsAnHourAtMost(t *testing.T) {
	g := NewWithT(t)
	assumed, signer := make(chan string, 10), regexp.MustCompile(`Credential=([^/]*)`)
	serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") != "AssumeRole" {
			fmt.Fprint(w, "<Response></Response>")
			return
		}
		role := path.Base(r.FormValue("RoleArn"))
		assumed <- fmt.Sprintf("%s as %s for %s", signer.FindStringSubmatch(r.Header.Get("Authorization"))[1], role, r.FormValue("DurationSeconds"))
		// The credentials have expired by the next call.
		fmt.Fprintf(w, "<Response><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey>"+
			"<SessionToken>dummy</SessionToken><Expiration>2020-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></Response>", role)
	}))
	session, err := NewSessions(nil).Get(t.Context(), identity.Chain{Key: &identity.Key{ID: "key", Secret: "dummy"}, Roles: []capa.Role{
		{RoleARN: "arn:aws:iam::1:role/first", DurationSeconds: 7200}, {RoleARN: "arn:aws:iam::1:role/second", DurationSeconds: 7200},
	}}, "us-east-1")
	g.Expect(err).NotTo(HaveOccurred())
	for range 2 {
		g.Expect(session.describeTemplate(t.Context(), "pool")).To(BeNil())
		g.Expect(assumed).To(Receive(Equal("key as first for 7200")))
		g.Expect(assumed).To(Receive(Equal("first as second for 3600")))
	}
}

func TestAThrottledCallIsRetried(t *testing.T) {
	g := NewWithT(t)
	var attempts atomic.Int32
	serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, "<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>")
			return
		}
		fmt.Fprint(w, "<Response><launchTemplates><item><launchTemplateName>pool</launchTemplateName></item></launchTemplates></Response>")
	}))
	session, err := NewSessions(nil).Get(t.Context(), identity.Chain{Key: &identity.Key{ID: "key", Secret: "dummy"}}, "us-east-1")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(session.describeTemplate(t.Context(), "pool")).NotTo(BeNil())
	g.Expect(attempts.Load()).To(BeEquivalentTo(2))
}
