package standin_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/rig"
)

func haveCode(code ytclient.Code) OmegaMatcher {
	return Satisfy(func(err error) bool { return ytclient.HasCode(err, code) })
}

// send makes one request as the operator, with no retry.
func send(server http.Handler, method, command, parameters string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "/api/v4/"+command, nil)
	request.Header.Set("Authorization", "OAuth "+rig.Token)
	request.Header.Set("X-YT-Header-Format", "<format=text>yson")
	request.Header.Set("X-YT-Output-Format", "yson")
	request.Header.Set("X-YT-Parameters", parameters)
	response := httptest.NewRecorder()
	server.ServeHTTP(response, request)
	return response
}

func TestRefusals(t *testing.T) {
	r := rig.Start(t, standin.Options{})
	before := r.Tree()
	for request, want := range map[string]struct {
		status int
		error  string
	}{
		`GET select_rows {}`:                                              {404, "not registered"},
		`GET create {}`:                                                   {405, "takes the method POST"},
		`GET get {`:                                                       {400, "no YSON map"},
		`GET get {}`:                                                      {400, "Missing required parameter"},
		`GET get {path="//home";typo=1}`:                                  {400, "knows no parameter"},
		`GET get {path=home}`:                                             {400, "Malformed path"},
		`GET get {path="//none"}`:                                         {400, `"code":500`},
		`PUT set {path="//a"}`:                                            {400, "expected a value"},
		`POST create {type=map_node;path="//a/b"}`:                        {400, `"code":500`},
		`POST create {type=map_node;path="//home"}`:                       {400, `"code":501`},
		`POST create {type=user;path="//home/u"}`:                         {400, "cannot be created at a path"},
		`POST create {type=user;attributes={name=admins}}`:                {400, `"code":501`},
		`POST create {type=tablet_cell}`:                                  {400, "No such tablet cell bundle"},
		`POST remove {path="//sys"}`:                                      {400, "without recursive"},
		`POST remove {path="//none"}`:                                     {400, `"code":500`},
		`POST remove {path="//home/@id"}`:                                 {400, "Builtin attribute"},
		`POST mount_table {path="//home"}`:                                {400, "Only a dynamic table"},
		`POST add_member {group=users;member=owner}`:                      {400, `"code":908`},
		`POST create {type=document;path="//home";ignore_existing=%true}`: {400, `"code":501`},
		`POST create {type=tablet_cell_bundle;attributes={name=b}}`:       {400, "need changelog_account"},
		`POST create {type=map_node;path="//a";attributes={acl=[{action=allow;subjects=[x];permissions=[use]}]}}`: {400, "No such subject"},
	} {
		parts := strings.SplitN(request, " ", 3)
		NewWithT(t).Expect(send(r.Server, parts[0], parts[1], parts[2])).To(And(
			HaveHTTPStatus(want.status), HaveHTTPHeaderWithValue("X-YT-Error", ContainSubstring(want.error))), request)
	}
	NewWithT(t).Expect(r.Tree()).To(Equal(before))
}

func TestWhoIsAnswered(t *testing.T) {
	g, ctx, r := NewWithT(t), t.Context(), rig.Start(t, standin.Options{})
	g.Expect(r.As("stranger").Exists(ctx, "//home")).Error().To(haveCode(ytclient.CodeUnauthenticated))

	other := r.Server.Start("other", "first")
	other.SetPods(rig.Healthy())
	g.Expect(other.Play(standin.Job{Name: "yt-client-init-job-user", Token: "other"})).To(Succeed())
	g.Expect(r.As("other").Exists(ctx, "//home")).To(BeFalse())
	g.Expect(r.Client.Exists(ctx, "//home")).To(BeTrue())
	g.Expect(standin.Tree(ctx, r.URL, "other")).To(Equal(other.Tree()))

	for _, pods := range []standin.Pods{{Quorum: true}, {Proxy: true}} {
		r.SetPods(pods)
		g.Expect(send(r.Server, "GET", "exists", `{path="/"}`)).To(HaveHTTPStatus(503))
	}
	r.Server.Start(rig.Name, "second").SetPods(rig.Healthy())
	g.Expect(send(r.Server, "GET", "exists", `{path="/"}`)).To(HaveHTTPStatus(401))
}

func TestModes(t *testing.T) {
	g, ctx, r := NewWithT(t), t.Context(), rig.Start(t, standin.Options{})
	g.Expect(cypress.TimbertruckUser([]string{"//logs"}).Apply(ctx, r.Client, "plain")).To(Succeed())
	plain := r.As("plain")
	g.Expect(plain.Set(ctx, "//logs/a", yson.Int(1))).To(Succeed())
	g.Expect(plain.Set(ctx, "//home/a", yson.Int(1))).To(haveCode(ytclient.CodeDenied))

	r.Set("//sys/@enable_safe_mode", "%true")
	g.Expect(plain.Set(ctx, "//logs/a", yson.Int(2))).To(haveCode(ytclient.CodeSafeMode))
	g.Expect(plain.Get(ctx, "//logs/a")).To(Equal(yson.Int(1)))

	r.Set("//sys/@provision_lock", "%true")
	g.Expect(r.Play(rig.MastersJob("CellsInitialization"))).To(Succeed())
	r.SetPods(standin.Pods{})
	r.SetPods(rig.Healthy())
	g.Expect(r.Client.Set(ctx, "//logs/a", yson.Int(2))).To(haveCode(ytclient.CodeReadOnly))
	g.Expect(r.Play(standin.Job{Name: "yt-ui-init-job-default", Token: "ui"})).To(haveCode(ytclient.CodeReadOnly))
	g.Expect(r.Play(rig.MastersJob("ClusterInitialization"))).To(Succeed())
	g.Expect(r.Client.Set(ctx, "//logs/a", yson.Int(2))).To(Succeed())
}

func TestCells(t *testing.T) {
	var hours atomic.Int64
	r := rig.Start(t, standin.Options{CellDelay: time.Hour, Now: func() time.Time { return time.Unix(3600*hours.Load(), 0) }})
	g, ctx, pods := NewWithT(t), t.Context(), rig.Healthy()
	pods.BundleController = true
	r.SetPods(pods)
	cells := func() []ytclient.Item {
		items, err := r.Client.List(ctx, "//sys/tablet_cells")
		g.Expect(err).NotTo(HaveOccurred())
		return items
	}

	const create = `{type=tablet_cell;attributes={tablet_cell_bundle=default};mutation_id="1-1-1-1"`
	first := send(r.Server, "POST", "create", create+"}")
	g.Expect(send(r.Server, "POST", "create", create+";retry=%true}")).To(HaveHTTPBody(first.Body.Bytes()))
	g.Expect(send(r.Server, "POST", "create", create+"}")).To(HaveHTTPStatus(400))
	made := cells()
	g.Expect(made).To(HaveLen(1))
	g.Expect(cypress.BundleHealth(ctx, r.Client, "default")).To(Equal("initializing"))
	hours.Add(1)
	g.Expect(cypress.BundleHealth(ctx, r.Client, "default")).To(Equal(cypress.Good))

	g.Expect(r.Client.Remove(ctx, "//sys/tablet_cells/"+made[0].Name)).To(Succeed())
	g.Expect(cells()).To(Equal(made))
	hours.Add(1)
	g.Expect(cells()).To(And(HaveLen(1), Not(Equal(made))), "the bundle controller makes another")

	r.Set("//sys/@disable_bundle_controller", "%true")
	g.Expect(r.Client.Remove(ctx, "//sys/tablet_cells/"+cells()[0].Name)).To(Succeed())
	hours.Add(1)
	g.Expect(cells()).To(BeEmpty())
}

func TestJobs(t *testing.T) {
	g, r := NewWithT(t), rig.Start(t, standin.Options{})
	migration := standin.Job{Name: "yt-queue-agent-init-job-qa-state", Token: "agent"}
	g.Expect(r.Play(migration)).To(haveCode(ytclient.CodeUnauthenticated))
	g.Expect(cypress.QueueAgentUser().Apply(t.Context(), r.Client, "agent")).To(Succeed())
	g.Expect(r.Play(migration)).To(MatchError(ContainSubstring(`bundle "sys"`)))
	g.Expect(cypress.Bundles(nil, 1).Apply(t.Context(), r.Client, "")).To(Succeed())
	for _, pods := range []standin.Pods{{Quorum: true}, {Proxy: true}} {
		r.SetPods(pods)
		g.Expect(r.Play(migration)).To(MatchError(standin.ErrWaiting))
	}
	r.SetPods(rig.Healthy())
	g.Expect(r.Play(standin.Job{Name: "yt-ui-init-job-other"})).To(MatchError(ContainSubstring("knows no job")))
	g.Expect(r.Play(standin.Job{Name: "yt-ui-init-job-default"})).To(MatchError(ContainSubstring("has no token")))

	facts := standin.Facts{Name: rig.Name, Media: []string{"ssd"}, Uploader: true, DQ: true}
	for name, effect := range map[string]string{
		"yt-master-init-job-default":                  "//sys/admin/snapshots/@acl",
		"yt-ui-init-job-default":                      "//sys/users/robot-ui",
		"yt-scheduler-init-job-user":                  "//sys/users/operation_archivarius",
		"yt-scheduler-init-job-op-archive":            "//sys/cluster_nodes/@config",
		"yt-query-tracker-init-job-qt-state":          "//sys/query_tracker/@version",
		"yt-queue-agent-init-job-qa-state":            "//sys/queue_agents/@version",
		"yt-yql-agent-init-job-yql-agent-environment": "//sys/yql_agent/dq/@acl",
		"yt-strawberry-controller-init-job-user":      "//sys/@ui_config",
		"yt-strawberry-controller-init-job-cluster":   "//sys/strawberry",
		"yt-chyt-a-init-job-b-init-job-user":          "//sys/users/chyt_releaser",
		"yt-chyt-a-init-job-release":                  "//sys/bin/ytserver-clickhouse",
		"yt-chyt-a-init-job-ch-public":                "//sys/pool_trees/default/chyt",
		"yt-spyt-a-init-job-user":                     "//sys/users/spyt_releaser",
		"yt-spyt-a-init-job-spyt-environment":         "//home/spark",
	} {
		job := standin.Job{Name: name, Reason: "ClusterInitialization", Token: "agent", SecondToken: "second", Login: "admin", Password: "p", Facts: facts}
		g.Expect(r.Play(job)).To(Succeed(), name)
		once := r.Tree()
		g.Expect(once).To(HaveKey(effect))
		g.Expect(r.Play(job)).To(Succeed(), name)
		g.Expect(r.Tree()).To(Equal(once), name)
	}
}

func TestATreeOutlivesTheProcess(t *testing.T) {
	g, options := NewWithT(t), standin.Options{Dir: t.TempDir()}
	r := rig.Start(t, options)
	g.Expect(cypress.Bundles(nil, 1).Apply(t.Context(), r.Client, "")).To(Succeed())
	restored := standin.New(options).Start(rig.Name, r.Identity)
	restored.SetPods(rig.Healthy())
	g.Expect(restored.Tree()).To(Equal(r.Tree()))

	g.Expect(standin.New(options).Start(rig.Name, "another").Provisioned()).To(BeFalse())
	r.Server.Forget(rig.Name)
	g.Expect(standin.New(options).Start(rig.Name, r.Identity).Provisioned()).To(BeFalse())
}

func TestDescribe(t *testing.T) {
	g, r := NewWithT(t), rig.Start(t, standin.Options{})
	g.Expect(r.Record(nil, func() error {
		if err := cypress.Media([]string{"ssd"}).Apply(t.Context(), r.Client, ""); err != nil {
			return err
		}
		return r.Client.RemoveAll(t.Context(), "//home/*")
	})).To(Equal([]rig.Call{
		{Number: 1, Operation: "exists"}, {Number: 2, Operation: "create domestic_medium", Write: true},
		{Number: 3, Operation: "get"}, {Number: 4, Operation: "set", Write: true}, {Number: 5, Operation: "delete", Write: true},
	}))
}
