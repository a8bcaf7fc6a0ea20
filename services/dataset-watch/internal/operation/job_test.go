package operation

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/plan"
)

func TestNamesAndLabels(t *testing.T) {
	for _, tc := range []struct {
		kind               fluid.OperationKind
		spec, job, release string
	}{
		{load, loadSpec, "o-loader-job", "o-loader"},
		{process, processSpec, "o-processor-job", "o-processor"},
		{migrate, exportSpec, "o-migrate-migrate", "o-migrate"},
		{backup, `dataset: d, backupPath: "pvc://b"`, "o-backup", "o-backup"},
	} {
		g, role := NewWithT(t), strings.ToLower(string(tc.kind))
		job := Next(around(op(tc.kind, "o", tc.spec))).Starts()[0]
		g.Expect(job).To(And(HaveField("Name", tc.job), HaveField("Spec.BackoffLimit", HaveValue(BeEquivalentTo(3)))))
		g.Expect(job.Labels).To(Equal(map[string]string{"role": role + "-job", "release": tc.release, "targetDataset": "d", "fluid.io/managed-by": "fluid"}))
		g.Expect(job.Spec.Template.Labels).To(HaveKeyWithValue("role", role+"-pod"))
		g.Expect(job.Spec.Template.Annotations).To(HaveKeyWithValue("sidecar.istio.io/inject", "false"))
	}
}

func TestEveryLegalNameGivesLegalChildren(t *testing.T) {
	g, seen := NewWithT(t), map[string]bool{}
	for n := 30; n < 70; n++ {
		for spec, limit := range map[string]int{loadSpec: 63, nightlySpec: 52} {
			o := op(load, strings.Repeat("a", n)+"."+strings.Repeat("b", 40+limit), spec)
			name := o.jobName(12)
			g.Expect(append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(o.Release())...)).To(BeEmpty())
			g.Expect(len(name)).To(BeNumerically("<=", limit))
			g.Expect(seen).NotTo(HaveKey(name))
			seen[name] = true
		}
	}
}

func TestAScriptsImageNeedsNoTag(t *testing.T) {
	g := NewWithT(t)
	g.Expect(onlyPod(t, around(op(process, "o", processSpec))).Containers[0]).To(And(HaveField("Image", "shell"), HaveField("Args", ConsistOf("/fluid-scripts/preprocess.sh"))))
	g.Expect(onlyPod(t, around(op(process, "o", strings.Replace(processSpec, "shell", "shell, imageTag: v1", 1)))).Containers[0].Image).To(Equal("shell:v1"))
}

func TestEveryContainerGetsTheDataset(t *testing.T) {
	pod := onlyPod(t, around(op(process, "o", "dataset: {name: d, mountPath: /d, subPath: in}, processor: {job: {podSpec: {initContainers: [{name: i}], containers: [{name: a}, {name: b}]}}}")))
	NewWithT(t).Expect(append(pod.InitContainers, pod.Containers...)).To(HaveEach(HaveField("VolumeMounts",
		ConsistOf(And(HaveField("Name", "fluid-dataset-vol"), HaveField("MountPath", "/d"), HaveField("SubPath", "in"))))))
}

func pins(jobs []*batchv1.Job) (nodes []string) {
	for _, job := range jobs {
		nodes = append(nodes, pinOf(&job.Spec.Template.Spec))
	}
	return nodes
}

func TestTheNodesOfALoad(t *testing.T) {
	const two = ", target: [{path: /, replicas: 2}]"
	taint := func(s *Observed) {
		s.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}
	}
	for name, tc := range map[string]struct {
		spec   string
		change func(*Observed)
		want   []string
	}{
		"cached ones go first": {two, func(s *Observed) { s.Nodes[2] = node("c", `fluid.io/s-ns-d: "true"`) }, []string{"c", "a"}},
		"a taint rules out":    {two, taint, []string{"b", "c"}},
		"unless tolerated":     {two + ", tolerations: [{key: k, operator: Exists}]", taint, []string{"a", "b"}},
		"the selector limits":  {two + ", nodeSelector: {gpu: big}", func(s *Observed) { s.Nodes[1] = node("b", "gpu: big") }, []string{"b"}},
		"preferences count": {
			", affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: gpu, operator: Exists}]}}]}}",
			func(s *Observed) { s.Nodes[1] = node("b", "gpu: big") }, []string{"b"},
		},
		"the volume limits": {two, func(s *Observed) {
			site := s.Target()
			site.Volume = decode[corev1.PersistentVolume]("{spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: fuse, operator: Exists}]}]}}}}")
			s.Sites["d"], s.Nodes[2] = site, node("c", "fuse: ok")
		}, []string{"c"}},
		"a Job made before a crash keeps its node to itself": {two, func(s *Observed) {
			s.Jobs = Next(s).Starts()[:1]
			s.Nodes[2] = node("c", `fluid.io/s-ns-d: "true"`)
		}, []string{"c"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := around(op(load, "o", loadSpec+tc.spec))
			tc.change(s)
			NewWithT(t).Expect(pins(Next(s).Starts())).To(Equal(tc.want))
		})
	}
}

func TestReplicasArePerPath(t *testing.T) {
	g := NewWithT(t)
	p := Next(around(op(load, "o", loadSpec+", target: [{path: /one}, {path: /many, replicas: 9}]")))
	g.Expect(p.Starts()).To(HaveLen(3))
	g.Expect(p.Starts()[0].Spec.Template.Spec.Containers[0].Args).To(ContainElements("--path=/one", "--path=/many"))
	g.Expect(p.Starts()[2].Spec.Template.Spec.Containers[0].Args).To(And(ContainElement("--path=/many"), Not(ContainElement("--path=/one"))))
	g.Expect(p.Status.Infos[infoNotes]).To(ContainSubstring("9 replicas, and only 3 nodes"))
}

func TestLoadWarnings(t *testing.T) {
	g, s := NewWithT(t), around(op(load, "o", loadSpec))
	site, object := s.Target(), s.Object.(*fluid.DataLoad)
	site.Dataset.Status.UfsTotal = "9.50GiB"
	g.Expect(site.LoadWarnings(object)).To(BeEmpty())
	site.Dataset.Status.UfsTotal, site.Runtime.Spec.Fuse.CleanPolicy = "10.50GiB", fluid.CleanOnDemand
	g.Expect(site.LoadWarnings(object)).To(ConsistOf(ContainSubstring("OnDemand"), ContainSubstring("10.50GiB, and a node's cache keeps 10Gi")))
}

func TestAMigrationReachesEachDatasetItsOwnWay(t *testing.T) {
	g, s := NewWithT(t), around(op(migrate, "o", "from: {dataset: {name: theirs, path: /in}}, to: {dataset: {name: d}}"))
	s.Sites["d"] = site("d", `accessModes: [ReadWriteMany], mounts: [{name: a, mountPoint: "s3://bucket"}],
		sharedOptions: {aws.accessKeyId: id}, sharedEncryptOptions: [{name: aws.secretKey, valueFrom: {secretKeyRef: {name: keys, key: secret}}}]`)
	s.Sites["theirs"] = site("theirs", "")
	s.Sites["theirs"].Runtime.Spec.ProfileName = "nfs"
	pod := onlyPod(t, s)
	g.Expect(pod.Volumes).To(ConsistOf(
		HaveField("VolumeSource", claimSource("theirs")), HaveField("Secret", Not(BeNil())), HaveField("EmptyDir", Not(BeNil()))))
	g.Expect(pod.Containers[0].Env).To(HaveExactElements(
		HaveField("Value", MatchJSON(`{"dir": "/data/theirs", "path": "/in"}`)),
		HaveField("Value", MatchJSON(`{"mounts": [{"name": "a", "mountPoint": "s3://bucket", "options": {"aws.accessKeyId": "id", "aws.secretKey": "/etc/fluid/secrets/keys/secret"}}]}`))))
}

func TestABackupIsWrittenAsItsUser(t *testing.T) {
	g, s := NewWithT(t), around(op(backup, "o", `dataset: d, backupPath: "pvc://vault/daily", runAs: {uid: 7, gid: 8, user: u, group: g}`))
	security := onlyPod(t, s).Containers[0].SecurityContext
	g.Expect([]int64{*security.RunAsUser, *security.RunAsGroup}).To(Equal([]int64{7, 8}))
	step(s)
	finishJob(s.Jobs[0], batchv1.JobComplete)
	g.Expect(step(s).Status.Infos).To(And(HaveKeyWithValue("BackupLocationPath", "pvc://vault/daily"), HaveKeyWithValue("BackupLocationNodeName", "NA")))
}

func TestAffinityFollowsTheEarlierOperation(t *testing.T) {
	g, first := NewWithT(t), around(op(load, "first", loadSpec))
	first.SetAnnotations(map[string]string{annotationLabels: "example.com/rack, absent"})
	step(first)
	finishJob(first.Jobs[0], batchv1.JobComplete)
	first.Jobs[0].Annotations = first.Placement(new(node("a", "kubernetes.io/hostname: a, example.com/rack: r1, other: x")))
	rack, host := in("example.com/rack", "r1"), in(corev1.LabelHostname, "a")
	g.Expect(step(first).Status.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).
		To(ConsistOf(HaveField("MatchExpressions", HaveExactElements(rack, host))))

	next := func(more string) *Observed {
		return around(op(migrate, "o", exportSpec+", runAfter: {kind: DataLoad, name: first, affinityStrategy: "+more), first.Operation)
	}
	g.Expect(onlyPod(t, next("{policy: Prefer}}")).Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution).
		To(ConsistOf(And(HaveField("Weight", int32(100)), HaveField("Preference.MatchExpressions", ConsistOf(host)))))
	required := next(`{policy: Require, requires: [{name: example.com/rack}, {name: absent}]}}, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchExpressions: [{key: p, operator: Exists}]}, {matchExpressions: [{key: q, operator: Exists}]}]}}}`)
	g.Expect(onlyPod(t, required).Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).
		To(And(HaveLen(2), HaveEach(HaveField("MatchExpressions", And(HaveLen(2), ContainElement(rack))))))
	g.Expect(Next(required).Status.Infos[infoNotes]).To(ContainSubstring("label absent"))
}

func TestRefusals(t *testing.T) {
	for field, o := range map[string]*Operation{
		"spec.policy":                                      op(load, "o", "policy: OnEvent"),
		"spec.schedule: Invalid value: \"\"":               op(load, "o", "policy: Cron"),
		"spec.schedule: Invalid value: \"TZ=":              op(load, "o", "policy: Cron, schedule: TZ=UTC"),
		"spec.target[0].path":                              op(load, "o", "target: [{path: a/../..}]"),
		"spec.ttlSecondsAfterFinished":                     op(load, "o", "ttlSecondsAfterFinished: -1"),
		"spec.runAfter.affinityStrategy.policy":            op(load, "o", "runAfter: {name: p, affinityStrategy: {policy: Near}}"),
		"spec.runAfter.affinityStrategy.prefers[0].weight": op(load, "o", "runAfter: {name: p, affinityStrategy: {policy: Prefer, prefers: [{name: k}]}}"),
		"spec.podMetadata.annotations":                     op(load, "o", "podMetadata: {annotations: {file-prefetcher.fluid.io/image: mine}}"),
		"spec.parallelOptions":                             op(migrate, "o", "parallelOptions: {sshPort: x}"),
		"spec.runtimeType":                                 op(migrate, "o", "runtimeType: juicefs"),
		"spec.from.externalStorage.uri":                    op(migrate, "o", `from: {externalStorage: {uri: "local:///root"}}`),
		"spec.backupPath":                                  op(backup, "o", `backupPath: "local:///data/../etc"`),
	} {
		NewWithT(t).Expect(Validate(o, plan.DefaultSettings())).To(ConsistOf(MatchError(HavePrefix(field))))
	}
}

func TestEdits(t *testing.T) {
	const running = "phase: Executing"
	for name, tc := range map[string]struct {
		was, status, now string
		allowed          bool
	}{
		"before it starts":      {loadSpec, "phase: Pending", "dataset: {name: e}", true},
		"while it runs":         {loadSpec, running, loadSpec + ", loadMetadata: true", false},
		"after it has finished": {loadSpec, "phase: Complete", nightlySpec, false},
		"of the time to live":   {loadSpec, running, loadSpec + ", ttlSecondsAfterFinished: 5", true},
		"of a Cron one":         {nightlySpec, running, nightlySpec + ", loadMetadata: true", true},
		"of its policy":         {nightlySpec, "phase: Pending", loadSpec, false},
		"of its Dataset":        {nightlySpec, running, strings.Replace(nightlySpec, "name: d", "name: e", 1), false},
	} {
		NewWithT(t).Expect(ValidateEdit(op(load, "o", tc.was, tc.status), op(load, "o", tc.now)) == nil).To(Equal(tc.allowed), name)
	}
}

func TestAMigrationWritesToAThirdPartysDatasetThroughItsClaim(t *testing.T) {
	s := around(op(migrate, "o", `from: {externalStorage: {uri: "s3://b"}}, to: {dataset: {name: d}}`))
	s.Target().Runtime.Spec.ProfileName = "nfs"
	s.Target().Dataset.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	NewWithT(t).Expect(onlyPod(t, s).Containers[0].VolumeMounts).To(ContainElement(And(HaveField("MountPath", "/data/d"), HaveField("ReadOnly", false))))
}
