package cypress

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/rig"
)

func TestCheckHealth(t *testing.T) {
	const hydra = "/orchid/monitoring/hydra/state"
	removed := func(r *rig.Rig, path string) { NewWithT(t).Expect(r.Client.RemoveAll(t.Context(), path)).To(Succeed()) }
	for name, tc := range map[string]struct {
		pods func(*standin.Pods)
		harm func(*rig.Rig)
		// amiss has the conditions that are not true, with their reasons.
		amiss, message string
	}{
		"all is well": {message: "nothing is wrong"},
		"a master is down": {
			pods:    func(pods *standin.Pods) { pods.Masters[0][0].Ready = false },
			amiss:   "Master-QuorumCheck=Failure MastersQuorumCheck=Failure UpdateIsPossible=Failure",
			message: "ms-0:9010 is not active",
		},
		"a secondary's master is in maintenance": {
			harm:    func(r *rig.Rig) { r.Set("//sys/secondary_masters/2/ms-2-0:9010/@maintenance", "%true") },
			amiss:   "Master-2-QuorumCheck=Failure MastersQuorumCheck=Failure UpdateIsPossible=Failure",
			message: "MastersQuorumCheck: Master-2-QuorumCheck: ms-2-0:9010 is in maintenance",
		},
		"two masters lead": {
			harm:    func(r *rig.Rig) { r.Set("//sys/primary_masters/ms-1:9010"+hydra, "leading") },
			amiss:   "Master-QuorumCheck=Failure MastersQuorumCheck=Failure UpdateIsPossible=Failure",
			message: "2 masters lead, and one must",
		},
		"one master of three may lag": {
			harm: func(r *rig.Rig) { r.Set("//sys/primary_masters/ms-1:9010"+hydra, "follower_recovery") },
		},
		"too few follow": {
			pods:    func(pods *standin.Pods) { pods.Masters[0] = pods.Masters[0][:1] },
			amiss:   "Master-QuorumCheck=Failure MastersQuorumCheck=Failure UpdateIsPossible=Failure",
			message: "1 masters lead or follow, and 2 must",
		},
		"a vital chunk is lost": {
			harm:  func(r *rig.Rig) { r.Set("//sys/lost_vital_chunks/a", "#") },
			amiss: "LostVitalChunksCheck=Failure UpdateIsPossible=Failure", message: "//sys/lost_vital_chunks lists 1 chunks",
		},
		"a bundle has failed": {
			pods:  func(pods *standin.Pods) { pods.TabletNode = false },
			amiss: "TabletCellBundlesHealthCheck=Failure UpdateIsPossible=Failure", message: "bundle default is failed; bundle sys is failed",
		},
		"an error is not an answer": {
			harm:  func(r *rig.Rig) { removed(r, "//sys/lost_vital_chunks") },
			amiss: "LostVitalChunksCheck=Error UpdateIsPossible=Error", message: "get //sys/lost_vital_chunks/@count",
		},
		"a failure outweighs an error": {
			harm: func(r *rig.Rig) {
				removed(r, "//sys/lost_vital_chunks")
				r.Set("//sys/quorum_missing_chunks/a", "#")
			},
			amiss: "LostVitalChunksCheck=Error QuorumMissingChunksCheck=Failure UpdateIsPossible=Failure", message: "QuorumMissingChunksCheck: ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, r, pods := NewWithT(t), rig.Start(t, standin.Options{}), rig.Healthy()
			g.Expect(Bundles(nil, 1).Apply(t.Context(), r.Client, "")).To(Succeed())
			pods.Masters[2] = []standin.Peer{{Address: "ms-2-0:9010", Ready: true}}
			if tc.pods != nil {
				tc.pods(&pods)
			}
			if r.SetPods(pods); tc.harm != nil {
				tc.harm(r)
			}

			conditions := CheckHealth(t.Context(), r.Client, []MasterCell{{0, 2}, {2, 1}})
			g.Expect(conditions).To(HaveLen(7))
			var amiss []string
			for _, c := range conditions {
				g.Expect(c.Status).To(Equal(map[string]metav1.ConditionStatus{"OK": "True", "Failure": "False", "Error": "Unknown"}[c.Reason]))
				if c.Reason != "OK" {
					amiss = append(amiss, c.Type+"="+c.Reason)
				}
			}
			g.Expect(strings.Join(amiss, " ")).To(Equal(tc.amiss))
			g.Expect(conditions[6]).To(And(HaveField("Type", "UpdateIsPossible"), HaveField("Message", ContainSubstring(tc.message))))
		})
	}
}
