package ocm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	standin "quintet.dev/services/aws-pools/test/ocm"
)

var offline = Login{Token: standin.OfflineToken}

// connect sends both the login and the calls to a server of the test's own.
func connect(t *testing.T, handler http.Handler, login Login) Cluster {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	login.APIURL = server.URL
	return NewClients(server.URL + standin.TokenPath).Get(login).Cluster("demo")
}

func workers(name string) NodePool {
	return NodePool{ID: name, Replicas: new(int32(0)), AWS: AWSNodePool{InstanceType: "m5.xlarge"}}
}

func TestParseLogin(t *testing.T) {
	g := NewWithT(t)
	parse := func(pairs ...string) (Login, error) {
		data := map[string][]byte{}
		for i := 0; i < len(pairs); i += 2 {
			data[pairs[i]] = []byte(pairs[i+1])
		}
		return ParseLogin(data)
	}
	const address = "http://127.0.0.1:1"
	g.Expect(parse("ocmClientID", "id", "ocmClientSecret", "s\n", "ocmToken", "t", "ocmApiUrl", address)).To(Equal(Login{APIURL: address, ClientID: "id", ClientSecret: "s"}))
	g.Expect(parse("ocmClientID", "id", "ocmToken", "t", "ocmApiUrl", address)).To(Equal(Login{APIURL: address, Token: "t"}))
	g.Expect(parse("ocmClientID", "id", "ocmApiUrl", address)).Error().To(MatchError(ContainSubstring("ocmClientSecret")))
	for _, bad := range []string{"127.0.0.1", "ftp://127.0.0.1", "http://me:hidden@127.0.0.1", address + "?hidden"} {
		g.Expect(parse("ocmToken", "t", "ocmApiUrl", bad)).Error().To(MatchError(And(ContainSubstring("ocmApiUrl"), Not(ContainSubstring("hidden")))))
	}
}

func TestATokenIsKeptUntilItNearsItsEndOrIsRefused(t *testing.T) {
	for _, login := range []Login{offline, {ClientID: standin.ClientID, ClientSecret: standin.ClientSecret}} {
		for life, issued := range map[time.Duration]int{time.Hour: 1, renewEarly: 3} {
			g := NewWithT(t)
			server := standin.New(standin.Options{TokenLife: life})
			cluster := connect(t, server, login)
			for range 3 {
				g.Expect(cluster.NodePools(t.Context())).To(HaveLen(1))
			}
			g.Expect(server.Issued()).To(Equal(issued))
			server.Revoke()
			g.Expect(cluster.NodePools(t.Context())).To(HaveLen(1))
		}
	}
}

func TestOnlyAnAccessTokenIsSentAsItIs(t *testing.T) {
	g := NewWithT(t)
	server := standin.New(standin.Options{})
	g.Expect(connect(t, server, Login{Token: server.Issue()}).NodePools(t.Context())).To(HaveLen(1))
	g.Expect(server.Issued()).To(Equal(1))
	for claims, direct := range map[string]bool{`{}`: true, `{"typ":"Access"}`: true, `{"typ":"Offline"}`: false, `{"typ":"Refresh"}`: false, `no JSON`: false} {
		g.Expect(Login{Token: standin.JWT(claims)}.direct()).To(Equal(direct), claims)
	}
}

func TestANewRefreshTokenIsUsedUntilItIsRefused(t *testing.T) {
	g := NewWithT(t)
	sent := make(chan string, 10)
	cluster := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		token := r.PostFormValue("refresh_token")
		if token != "" {
			sent <- token
		}
		if token == "second" {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, `{"access_token":"a","refresh_token":"second","expires_in":1}`)
	}), Login{Token: "first"})
	for range 2 {
		g.Expect(cluster.NodePools(t.Context())).To(BeEmpty())
	}
	g.Expect(sent).To(HaveLen(3))
	g.Expect([]string{<-sent, <-sent, <-sent}).To(Equal([]string{"first", "second", "first"}))
}

func TestARefusedLoginQuotesNoSecret(t *testing.T) {
	quoting := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error":"invalid_grant","error_description":"hidden is wrong"}`)
	})
	for _, handler := range []http.Handler{standin.New(standin.Options{}), quoting} {
		for _, login := range []Login{{Token: "hidden"}, {ClientID: standin.ClientID, ClientSecret: "hidden"}} {
			_, err := connect(t, handler, login).NodePools(t.Context())
			NewWithT(t).Expect(err).To(And(Satisfy(Unauthorized), MatchError(Not(ContainSubstring("hidden")))))
		}
	}
}

func TestAWriteIsRepeatedOnlyIfItWasNotCarriedOut(t *testing.T) {
	for status, retried := range map[int]struct{ read, write bool }{429: {true, true}, 503: {true, true}, 500: {true, false}, 400: {}, 404: {}, 307: {}} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			server := standin.New(standin.Options{})
			var fail atomic.Bool
			cluster := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if fail.Swap(false) {
					w.Header().Set("Location", r.URL.Path)
					w.WriteHeader(status)
					return
				}
				server.ServeHTTP(w, r)
			}), Login{Token: server.Issue()})
			fail.Store(true)
			// A 404 that is not OCM's own does not mean that the pool is gone.
			_, err := cluster.NodePool(t.Context(), "a")
			g.Expect(err == nil).To(Equal(retried.read))
			fail.Store(true)
			g.Expect(cluster.Create(t.Context(), workers("a")) == nil).To(Equal(retried.write))
		})
	}
}

func TestAnUnreachableServerGivesAStableError(t *testing.T) {
	hangUp := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, login := range []Login{offline, {Token: standin.JWT(`{}`)}} {
		NewWithT(t).Expect(connect(t, hangUp, login).NodePools(t.Context())).Error().To(MatchError(Not(ContainSubstring("127.0.0.1"))))
	}
}

func TestPoolsArePagedChangedAndDeleted(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	cluster := connect(t, standin.New(standin.Options{PageSize: 2}), offline)
	g.Expect(cluster.Delete(ctx, standin.DefaultPool)).To(And(Satisfy(Refused), MatchError(ContainSubstring("last node pool"))))
	for _, name := range []string{"a", "b", "c", "d"} {
		g.Expect(cluster.Create(ctx, workers(name))).To(Succeed())
	}
	g.Expect(cluster.NodePools(ctx)).To(HaveLen(5))
	g.Expect(cluster.Create(ctx, workers("a"))).To(MatchError(ContainSubstring("409")))

	g.Expect(cluster.Update(ctx, "a", NodePool{Labels: map[string]string{"a": "b"}, Taints: []Taint{{Key: "k", Effect: "NoSchedule"}}})).To(Succeed())
	g.Expect(cluster.Update(ctx, "a", NodePool{Taints: []Taint{}})).To(Succeed())
	g.Expect(cluster.NodePool(ctx, "a")).To(And(HaveField("Labels", HaveLen(1)), HaveField("Taints", BeEmpty())))
	for _, change := range []NodePool{
		{AWS: AWSNodePool{RootVolume: Volume{Size: 300}}}, {Version: Version{ID: "openshift-v4.18.5"}}, {Subnet: "subnet-2"},
		{Replicas: new(int32(1)), Autoscaling: &Autoscaling{Max: 2}}, {Status: Status{Message: "not the caller's"}},
	} {
		g.Expect(cluster.Update(ctx, "a", change)).To(Satisfy(Refused))
	}

	g.Expect(cluster.ScheduleUpgrade(ctx, "b", "4.18.1")).To(Satisfy(Refused))
	g.Expect(cluster.ScheduleUpgrade(ctx, "b", "4.19.0")).To(Succeed())
	g.Eventually(func() (*NodePool, error) { return cluster.NodePool(ctx, "b") }, time.Minute).Should(HaveField("Version.RawID", "4.19.0"))

	g.Expect(cluster.Delete(ctx, "a")).To(Succeed())
	g.Eventually(func() (*NodePool, error) { return cluster.NodePool(ctx, "a") }, time.Minute).Should(BeNil())
	g.Expect(cluster.Delete(ctx, "a")).To(Succeed())
}
