package harbor_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"quintet.dev/services/workspace-ops/internal/harbor"
	standin "quintet.dev/services/workspace-ops/test/harbor"
)

const password = "Secret123"

// fixture is a stand-in, all of whose traffic is held to the OpenAPI file if there is one.
type fixture struct {
	*WithT
	t       *testing.T
	control standin.Control
	admin   *harbor.Client
	elapsed atomic.Int64
}

func start(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t}
	server := standin.New(password)
	server.RobotPrefix = "bot-"
	server.Now = func() time.Time { return time.Unix(1e9, f.elapsed.Load()) }
	listener := httptest.NewServer(conforming(t, server))
	t.Cleanup(listener.Close)
	f.control = standin.Control{URL: listener.URL, User: standin.Admin, Password: password}
	f.admin = f.client(standin.Admin, password)
	return f
}

func (f *fixture) client(user, password string) *harbor.Client {
	client, err := harbor.New(harbor.Config{URL: f.control.URL, Username: user, Password: password})
	f.Expect(err).NotTo(HaveOccurred())
	return client
}

func (f *fixture) user(name string) *harbor.Client {
	f.Expect(f.control.AddUser(f.t.Context(), name, password)).To(Succeed())
	return f.client(name, password)
}

func (f *fixture) project(client *harbor.Client, wanted harbor.NewProject) *harbor.Project {
	f.Expect(client.CreateProject(f.t.Context(), wanted)).To(Succeed())
	project, err := client.Project(f.t.Context(), wanted.Name)
	f.Expect(err).NotTo(HaveOccurred())
	return project
}

func failWith(status int) types.GomegaMatcher { return WithTransform(harbor.Status, Equal(status)) }

func second[T any](_ T, err error) error { return err }

func TestAWrongPasswordShowsOnlyInTheAccount(t *testing.T) {
	f, ctx := start(t), t.Context()
	f.project(f.admin, harbor.NewProject{Name: "library", Public: true})
	wrong := f.client(standin.Admin, "wrong")
	f.Expect(wrong.Project(ctx, "library")).NotTo(BeNil())
	f.Expect(second(wrong.Account(ctx))).To(failWith(http.StatusUnauthorized))

	f.Expect(second(f.admin.Account(ctx))).To(failWith(http.StatusUnauthorized))
	f.elapsed.Add(int64(standin.Lockout))
	f.Expect(f.admin.Account(ctx)).To(And(HaveField("Name", standin.Admin), HaveField("Admin()", true)))
}

func TestProjects(t *testing.T) {
	f, ctx := start(t), t.Context()
	ann := f.user("ann")
	shop := f.project(f.admin, harbor.NewProject{Name: "shop", StorageLimit: 1 << 30})
	f.Expect(shop.Public()).To(BeFalse())
	f.Expect(f.admin.CreateProject(ctx, harbor.NewProject{Name: "shop"})).To(failWith(http.StatusConflict))
	f.Expect(f.admin.CreateProject(ctx, harbor.NewProject{Name: "a--b"})).To(failWith(http.StatusBadRequest))

	f.Expect(f.admin.Project(ctx, "free")).To(BeNil())
	f.Expect(ann.Project(ctx, "free")).To(BeNil())
	f.Expect(second(ann.Project(ctx, "shop"))).To(failWith(http.StatusForbidden))

	// A workspace whose name is another project's number must not reach that project.
	f.Expect(f.admin.Project(ctx, fmt.Sprint(shop.ID))).To(BeNil())
	f.Expect(f.admin.DeleteProject(ctx, fmt.Sprint(shop.ID))).To(Succeed())

	quota, err := f.admin.Quota(ctx, shop)
	f.Expect(quota, err).To(HaveField("Hard.Storage", BeEquivalentTo(1<<30)))
	f.Expect(ann.SetQuota(ctx, quota, 1)).To(failWith(http.StatusForbidden))
	f.Expect(f.admin.SetQuota(ctx, quota, 2<<30)).To(Succeed())
	f.Expect(f.control.Project(ctx, "shop")).To(HaveField("Storage", BeEquivalentTo(2<<30)))

	f.Expect(f.control.SetRepositories(ctx, "shop", 1)).To(Succeed())
	f.Expect(f.admin.DeleteProject(ctx, "shop")).To(failWith(http.StatusPreconditionFailed))
	f.Expect(f.control.SetRepositories(ctx, "shop", 0)).To(Succeed())
	f.Expect(f.admin.DeleteProject(ctx, "shop")).To(Succeed())
	f.Expect(f.admin.Project(ctx, "shop")).To(BeNil())
}

func TestRobots(t *testing.T) {
	f, ctx := start(t), t.Context()
	ann, spec := f.user("ann"), harbor.Puller("shop", "mark")
	shop := f.project(ann, harbor.NewProject{Name: "shop"})
	f.Expect(ann.CreateRobot(ctx, "not-pull", spec)).To(Succeed())
	f.Expect(ann.Robot(ctx, shop, "pull")).To(BeNil())
	f.Expect(ann.CreateRobot(ctx, "pull", spec)).To(Succeed())
	f.Expect(ann.CreateRobot(ctx, "pull", spec)).To(failWith(http.StatusConflict))
	robot, err := ann.Robot(ctx, shop, "pull")
	f.Expect(robot, err).To(And(HaveField("Name", "bot-shop+pull"), HaveField("RobotSpec", spec)))

	for _, candidate := range []string{"Short1", "no-upper-1", "NO-LOWER-1", "No-Digits", password} {
		f.Expect(ann.SetPassword(ctx, robot, candidate) == nil).To(Equal(harbor.ValidPassword(candidate)), candidate)
	}
	f.Expect(f.control.CanPull(ctx, "shop", robot.Name, password)).To(BeTrue())
	f.Expect(ann.Robot(ctx, shop, "pull")).NotTo(HaveField("UpdateTime", robot.UpdateTime))

	spec.Disabled = true
	bob := f.user("bob")
	f.Expect(ann.AddMember(ctx, "shop", "bob", harbor.Maintainer)).To(Succeed())
	f.Expect(bob.UpdateRobot(ctx, robot, spec)).To(failWith(http.StatusForbidden))
	f.Expect(ann.UpdateRobot(ctx, robot, spec)).To(Succeed())
	f.Expect(f.control.CanPull(ctx, "shop", robot.Name, password)).To(BeFalse())
	f.Expect(f.control.Call(ctx, http.MethodDelete, fmt.Sprint("/robots/", robot.ID), "")).To(Succeed())
	f.Expect(ann.Robot(ctx, shop, "pull")).To(BeNil())
}

func TestMembers(t *testing.T) {
	const count = 120
	f, ctx := start(t), t.Context()
	f.project(f.admin, harbor.NewProject{Name: "shop"})
	f.Expect(f.control.Call(ctx, http.MethodPost, "/projects/shop/members", `{"role_id":2,"member_group":{"group_name":"user1"}}`)).To(Succeed())
	for i := range count {
		f.Expect(f.control.AddUser(ctx, fmt.Sprint("user", i), password)).To(Succeed())
		f.Expect(f.admin.AddMember(ctx, "shop", fmt.Sprint("user", i), harbor.Guest)).To(Succeed())
	}
	f.Expect(f.admin.AddMember(ctx, "shop", "user1", harbor.Guest)).To(failWith(http.StatusConflict))
	f.Expect(f.admin.AddMember(ctx, "shop", "nobody", harbor.Guest)).To(failWith(http.StatusNotFound))

	members, err := f.admin.Members(ctx, "shop")
	f.Expect(members, err).To(HaveLen(count+1), "all pages, with the creator and without the group")
	last := members[count]
	f.Expect(f.admin.SetRole(ctx, "shop", last, harbor.Developer)).To(Succeed())
	f.Expect(f.control.Project(ctx, "shop")).To(HaveField("Members", HaveKeyWithValue(last.Name, BeEquivalentTo(2))))
	f.Expect(f.admin.RemoveMember(ctx, "shop", last)).To(Succeed())
	f.Expect(f.admin.Members(ctx, "shop")).To(Equal(members[:count]))
}

func TestFault2NoFailureIsTakenForAnAnswer(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusInternalServerError} {
		g := NewWithT(t)
		listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, "<html>request 4711</html>")
		}))
		t.Cleanup(listener.Close)
		client, err := harbor.New(harbor.Config{URL: listener.URL})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(client.Project(t.Context(), "shop")).Error().To(MatchError(Not(ContainSubstring("4711"))))
	}
}

func TestARefusedPasswordIsNotRepeated(t *testing.T) {
	g := NewWithT(t)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"errors":[{"message":"`+password+` is too weak"}]}`, http.StatusBadRequest)
	}))
	t.Cleanup(listener.Close)
	client, err := harbor.New(harbor.Config{URL: listener.URL})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(client.SetPassword(t.Context(), &harbor.Robot{}, password)).To(MatchError("HTTP 400 Bad Request"))
}

func TestAPrivateCA(t *testing.T) {
	g := NewWithT(t)
	listener := httptest.NewTLSServer(standin.New(password))
	t.Cleanup(listener.Close)
	signIn := func(ca []byte) error {
		client, err := harbor.New(harbor.Config{URL: listener.URL, Username: standin.Admin, Password: password, CA: string(ca)})
		g.Expect(err).NotTo(HaveOccurred())
		return second(client.Account(t.Context()))
	}
	g.Expect(signIn(nil)).To(MatchError(ContainSubstring("ca.crt")))
	g.Expect(signIn(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw}))).To(Succeed())
}
