package cypress

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/rig"
)

const token = "ytct-component"

// expectTree checks some of a tree's entries. An empty value stands for none.
func expectTree(t *testing.T, r *rig.Rig, want map[string]string) {
	t.Helper()
	tree := r.Tree()
	for path, value := range want {
		if !yson.Same(tree[path], value) {
			t.Errorf("%s is %q, not %q", path, tree[path], value)
		}
	}
}

// expectSafe checks the effects of apply, and that it has the same if it is stopped after
// any call and run again, or if any reply is lost. A second whole run must write nothing.
func expectSafe(t *testing.T, prepare func(*rig.Rig), apply func(context.Context, *rig.Rig) error, want map[string]string) {
	t.Helper()
	g := NewWithT(t)
	start := func() (*rig.Rig, func() error) {
		r := rig.Start(t, standin.Options{})
		if prepare != nil {
			prepare(r)
		}
		return r, func() error { return apply(t.Context(), r) }
	}
	clean, run := start()
	calls, err := clean.Record(nil, run)
	g.Expect(err).NotTo(HaveOccurred())
	expectTree(t, clean, want)
	g.Expect(clean.Record(nil, run)).NotTo(ContainElement(HaveField("Write", true)), "a second run")

	for _, stop := range calls {
		r, run := start()
		made, err := r.Record(func(call rig.Call) int {
			if call.Number == stop.Number {
				return http.StatusInternalServerError
			}
			return 0
		}, run)
		g.Expect(err).To(HaveOccurred(), "%v", stop)
		g.Expect(made).To(HaveLen(stop.Number))
		g.Expect(run()).To(Succeed(), "after a stop at %v", stop)
		g.Expect(cmp.Diff(clean.Tree(), r.Tree())).To(BeEmpty(), "after a stop at %v", stop)
	}

	r, run := start()
	lost := false
	g.Expect(r.Record(func(call rig.Call) int {
		if lost = call.Write && !lost; lost {
			return http.StatusGatewayTimeout
		}
		return 0
	}, run)).Error().NotTo(HaveOccurred())
	g.Expect(cmp.Diff(clean.Tree(), r.Tree())).To(BeEmpty(), "with the first reply to each write lost")
}

func ace(subject, permissions, mode string) string {
	return fmt.Sprintf("{action=allow;subjects=[%q];permissions=[%s];inheritance_mode=%s}", subject, permissions, mode)
}

func TestSetups(t *testing.T) {
	const (
		sys, standard = "//sys/tablet_cell_bundles/sys", "//sys/tablet_cell_bundles/default"
		accounts      = "changelog_account=sys;snapshot_account=sys;"
		single        = "changelog_replication_factor=1;changelog_read_quorum=1;changelog_write_quorum=1;snapshot_replication_factor=1"
		primary       = `primary_master={cell_id="1-2-3-4"};`
		tracker       = `query_tracker={stages={production={root="//sys/query_tracker";user=query_tracker;channel={addresses=["qt-0:9028"]}}}}`
		agent         = `queue_agent={stages={production={addresses=[a;b]}};queue_consumer_registration_manager={resolve_symlinks=%true;resolve_replicas=%true}}`
		queries       = "//sys/access_control_object_namespaces/queries"
		inherit       = "object_and_descendants"
	)
	owner := "//sys/cypress_tokens/" + hexSHA256(token) + "/@user"
	withBundles := func(r *rig.Rig) { NewWithT(t).Expect(Bundles(nil, 1).Apply(t.Context(), r.Client, "")).To(Succeed()) }
	for name, tc := range map[string]struct {
		prepare func(*rig.Rig)
		setup   Setup
		want    map[string]string
	}{
		"a user's name is text": {setup: Superuser(`a/b@c\*`), want: map[string]string{
			`//sys/users/a\/b\@c\\\*/@member_of`: "[users;superusers]", owner: `"a/b@c\\*"`,
		}},
		"a token that the original left without its user gets one": {
			prepare: func(r *rig.Rig) { r.Set(strings.TrimSuffix(owner, "/@user"), "{}") },
			setup:   PlainUser("u"), want: map[string]string{"//sys/users/u/@member_of": "[users]", owner: "u"},
		},
		"bundles on two data nodes keep one copy": {setup: Bundles(nil, 2), want: map[string]string{
			sys + "/@options": "{" + accounts + single + "}", standard + "/@options": "{" + accounts + single + "}",
			sys + "/@tablet_cell_count": "1", standard + "/@tablet_cell_count": "1",
		}},
		"bundles follow bootstrap, and keep an administrator's filter": {
			prepare: func(r *rig.Rig) { r.Set(standard+"/@node_tag_filter", "mine") },
			setup: Bundles(&ytv1.Bootstrap{TabletCellBundles: &ytv1.BundlesBootstrap{
				Sys:     &ytv1.BundleBootstrap{SnapshotMedium: new("ssd"), TabletCellCount: new(3), NodeTagFilter: new("fast")},
				Default: &ytv1.BundleBootstrap{ChangelogMedium: new("nvme"), TabletCellCount: new(0)},
			}}, 3),
			want: map[string]string{
				sys + "/@options":         "{" + accounts + "snapshot_primary_medium=ssd}",
				standard + "/@options":    "{" + accounts + "changelog_replication_factor=3;changelog_primary_medium=nvme}",
				sys + "/@node_tag_filter": "fast", standard + "/@node_tag_filter": "mine",
				sys + "/@tablet_cell_count": "3", standard + "/@tablet_cell_count": "0",
			},
		},
		"query tracker": {setup: QueryTracker("yt", []string{"qt-0:9028"}), want: map[string]string{
			owner: "query_tracker", "//sys/users/query_tracker/@member_of": "[users;superusers]",
			"//sys/query_tracker/config": "{query_tracker={ql_engine={default_cluster=yt};chyt_engine={default_cluster=yt};spyt_engine={default_cluster=yt}}}",
			connection:                   "{" + primary + tracker + "}", "//sys/clusters": "{yt={" + primary + tracker + "}}",
			queries + "/@acl":   "[" + ace("owner", "read;write;administer;remove", "immediate_descendants_only") + ";" + ace("users", "modify_children", "object_only") + "]",
			queries + "/nobody": "access_control_object", queries + "/nobody/@principal_acl": "",
			queries + "/everyone/@principal_acl":       "[" + ace("everyone", "read;use", inherit) + "]",
			queries + "/everyone-share/@principal_acl": "[" + ace("everyone", "read;use", inherit) + "]",
			queries + "/everyone-use/@principal_acl":   "[" + ace("everyone", "use", inherit) + "]",
		}},
		"queue agent": {setup: slices.Concat(QueueAgentUser(), QueueAgent("yt", []string{"a", "b"})), want: map[string]string{
			owner:                       "queue_agent",
			"//sys/queue_agents/config": "{queue_agent={controller={enable_automatic_trimming=%true}};cypress_synchronizer={policy=watching;clusters=[yt]}}",
			"//sys/clusters":            "{yt={" + primary + agent + "}}",
		}},
		"scaled queue agents are published, and their edited config stays": {
			prepare: func(r *rig.Rig) {
				NewWithT(t).Expect(QueueAgent("yt", []string{"a"}).Apply(t.Context(), r.Client, "")).To(Succeed())
				r.Set("//sys/queue_agents/config", "{edited=1}")
			},
			setup: QueueAgent("yt", []string{"a", "b"}),
			want:  map[string]string{"//sys/queue_agents/config": "{edited=1}", "//sys/clusters": "{yt={" + primary + agent + "}}"},
		},
		"timbertruck's user, beside others' rights": {
			prepare: func(r *rig.Rig) { r.Set("//home/@acl/end", ace("users", "read", inherit)) },
			setup:   TimbertruckUser([]string{"//sys/admin/logs", "//home", "//sys/admin/logs"}),
			want: map[string]string{
				owner: `"robot-timbertruck"`, "//sys/users/robot-timbertruck/@member_of": "[users]",
				"//sys/admin/logs/@acl":   "[" + ace("robot-timbertruck", "read;write;remove;create", inherit) + "]",
				"//home/@acl":             "[" + ace("users", "read", inherit) + ";" + ace("robot-timbertruck", "read;write;remove;create", inherit) + "]",
				"//sys/accounts/sys/@acl": "[" + ace("robot-timbertruck", "use", inherit) + "]",
			},
		},
		"timbertruck's queues": {prepare: withBundles, setup: TimbertruckQueues([]Log{{"//logs", "master-a@b"}}), want: map[string]string{
			`//logs/master-a\@b/queue/@tablet_state`: "mounted", `//logs/master-a\@b/producer/@tablet_state`: "mounted",
			`//logs/master-a\@b/queue/@tablet_cell_bundle`: "sys", `//logs/master-a\@b/producer/@max_data_ttl`: "2592000000",
			`//logs/master-a\@b/queue/@auto_trim_config`:     "{enable=%true;retained_lifetime_duration=86400000}",
			`//logs/master-a\@b/queue/@static_export_config`: `{default={export_directory="//logs/export/master-a\\@b";export_period=1800000;export_ttl=1209600000}}`,
		}},
		"media get room, and a limit stays": {
			prepare: func(r *rig.Rig) { r.Set("//sys/accounts/sys/@resource_limits/disk_space_per_medium", "{hdd=5;nvme=0}") },
			setup:   Media([]string{"ssd", "hdd", "nvme"}),
			want: map[string]string{
				"//sys/media/ssd":                     "domestic_medium",
				"//sys/accounts/sys/@resource_limits": "{disk_space_per_medium={hdd=5;nvme=1073741824;ssd=1073741824}}",
			},
		},
		"an administrator's new password": {
			prepare: func(r *rig.Rig) {
				NewWithT(t).Expect(Admin("boss", "old").Apply(t.Context(), r.Client, "")).To(Succeed())
			},
			setup: Admin("boss", "new"),
			want: map[string]string{
				owner: "boss", "//sys/users/boss/@member_of": "[users;superusers]",
				"//sys/users/boss/@hashed_password": `"` + hexSHA256(hexSHA256("boss")[:32]+hexSHA256("new")) + `"`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectSafe(t, tc.prepare, func(ctx context.Context, r *rig.Rig) error { return tc.setup.Apply(ctx, r.Client, token) }, tc.want)
		})
	}
}

// Report 7: no table is mounted until bundle sys has a healthy cell, and the error says so.
func TestQueuesNeedAHealthyBundle(t *testing.T) {
	g, ctx, r := NewWithT(t), t.Context(), rig.Start(t, standin.Options{})
	queues := TimbertruckQueues([]Log{{"//logs", "master-access"}})
	g.Expect(BundleHealth(ctx, r.Client, SysBundle)).To(Equal(Absent))
	g.Expect(BundleHealth(ctx, r.Client, "default")).To(Equal(Empty))

	pods := rig.Healthy()
	pods.TabletNode = false
	r.SetPods(pods)
	g.Expect(Bundles(nil, 1).Apply(ctx, r.Client, "")).To(Succeed())
	g.Expect(BundleHealth(ctx, r.Client, SysBundle)).To(Equal("failed"))
	g.Expect(queues.Apply(ctx, r.Client, "")).To(MatchError(ContainSubstring(`No healthy tablet cells in bundle "sys"`)))

	r.SetPods(rig.Healthy())
	g.Expect(BundleHealth(ctx, r.Client, SysBundle)).To(Equal(Good))
	g.Expect(queues.Apply(ctx, r.Client, "")).To(Succeed())
	id, err := r.Client.Get(ctx, "//logs/master-access/queue/@id")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.Client.Get(ctx, "//logs/export/master-access/@queue_static_export_destination")).To(Equal(yson.Nest(id, "originating_queue_id")))
}

func TestTokens(t *testing.T) {
	g, ctx, r := NewWithT(t), t.Context(), rig.Start(t, standin.Options{})
	g.Expect(PlainUser("u").Apply(ctx, r.Client, "")).To(MatchError(ContainSubstring("the Secret of u has an empty token")))
	g.Expect(PlainUser("u").Apply(ctx, r.Client, rig.Token)).To(MatchError(ContainSubstring("belongs to robot-ytsaurus-k8s-operator")))
	g.Expect(PlainUser("u").Apply(ctx, r.Client, token+"\n")).To(Succeed())
	g.Expect(r.As(token).Exists(ctx, "//home")).To(BeTrue())

	err := PlainUser("u").Apply(ctx, r.As(token), "another")
	g.Expect(err).To(MatchError(HavePrefix("create //sys/cypress_tokens/*: ")), "the hash stays out of the error")
}

func TestDigest(t *testing.T) {
	g := NewWithT(t)
	// Digests are stored, so a change to this one runs set-ups again after an upgrade.
	g.Expect(slices.Concat(Bundles(nil, 1), QueryTracker("yt", nil), TimbertruckUser([]string{"//l"}), TimbertruckQueues([]Log{{"//l", "n"}})).Digest()).To(Equal("8bef879e28f4e2fc"))
	g.Expect(Bundles(nil, 3).Digest()).To(And(Equal(Bundles(nil, 4).Digest()), Not(Equal(Bundles(nil, 2).Digest()))))
	g.Expect(QueueAgent("yt", []string{"a"}).Digest()).NotTo(Equal(QueueAgent("yt", []string{"a", "b"}).Digest()))
	g.Expect(Admin("boss", "one").Digest()).To(Equal(Admin("boss", "two").Digest()))
}
