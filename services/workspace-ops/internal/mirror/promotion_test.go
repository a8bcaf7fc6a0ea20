package mirror_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
)

func TestAPinPromotesAndRollsBack(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
	w.put("dev", release("cart", 1), release("web", 1))
	w.settle()
	g.Expect(w.image("prod", "cart")).To(BeEmpty())
	first := w.promote("prod", "cart")
	g.Expect(w.image("prod", "cart")).To(Equal("cart:1"))
	g.Expect(w.image("prod", "web")).To(BeEmpty(), "another app")

	w.put("dev", release("cart", 2), &corev1.ConfigMap{ObjectMeta: partOf("cart", "flags")})
	w.settle()
	g.Expect(w.image("prod", "cart")).To(Equal("cart:1"))
	second := w.promote("prod", "cart")
	g.Expect(w.image("prod", "cart")).To(Equal("cart:2"))
	g.Expect(w.get("prod/ConfigMap/flags")).NotTo(BeNil())
	g.Expect(w.app("prod", "cart")).To(Equal(v1alpha1.AppStatus{Name: "cart", Current: second, Offered: second, History: []string{first}}))

	w.pin("prod", "cart", first)
	g.Expect(w.image("prod", "cart")).To(Equal("cart:1"))
	g.Expect(w.get("prod/ConfigMap/flags")).To(BeNil())
	g.Expect(w.app("prod", "cart")).To(Equal(v1alpha1.AppStatus{Name: "cart", Current: first, Offered: second}))

	w.put("dev", release("cart", 1))
	w.drop("dev/ConfigMap/flags")
	w.settle()
	g.Expect(w.app("prod", "cart").Offered).To(Equal(first), "a rollback upstream offers the old revision again")
	g.Expect(w.last["prod"].Store).To(BeEmpty())
}

func TestOnlyWhatHasRolledOutIsOffered(t *testing.T) {
	for name, unfinished := range map[string]edit{
		"not yet observed":  func(d *appsv1.Deployment) { d.Generation++ },
		"a pod not updated": func(d *appsv1.Deployment) { d.Status.Replicas, d.Status.UpdatedReplicas = 1, 1 },
		"an old pod left":   func(d *appsv1.Deployment) { d.Status.Replicas++ },
		"a pod unavailable": func(d *appsv1.Deployment) { d.Status.AvailableReplicas-- },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("dev", "prod:Promoted")
			worker := release("cart", 1, unfinished)
			worker.Name = "worker"
			w.put("dev", release("cart", 1), worker, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "common"}})
			w.settle()
			NewWithT(t).Expect(w.in("prod").Status.Apps).To(ConsistOf(HaveField("Name", "shared")))
		})
	}
}

func TestAChangeIsOfferedOnlyOnceTheEnvironmentBeforeHasRunIt(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "test", "prod:Promoted")
	w.in("test").Spec.Overrides = overrides(six)
	w.put("dev", release("cart", 1))
	w.promote("prod", "cart")
	g.Expect(w.get("prod/Deployment/cart")).To(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))), "test's override stays there")

	w.put("dev", release("cart", 2))
	g.Expect(w.pass("prod").Store).To(BeEmpty(), "test has rolled out, but only the old image")
	w.pass("test")
	g.Expect(w.pass("prod").Store).To(HaveLen(1))
}

func TestAnAppWithoutAGoodPinStaysAsItIs(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil   func(w *world, prod *mirror.Stage)
		problem string
	}{
		"no pin":         {func(_ *world, prod *mirror.Stage) { delete(prod.Spec.Revisions, "cart") }, ""},
		"an unknown pin": {func(_ *world, prod *mirror.Stage) { prod.Spec.Revisions["cart"] = "0123456789" }, "no such revision"},
		"another app's":  {func(w *world, prod *mirror.Stage) { prod.Spec.Revisions["cart"] = w.app("prod", "web").Offered }, `of app "web"`},
		"altered data": {func(_ *world, prod *mirror.Stage) {
			for i, r := range prod.Revisions {
				prod.Revisions[i].Data.Raw = []byte(strings.ReplaceAll(string(r.Data.Raw), "cart:1", "cart:6"))
			}
		}, "does not hold what its hash says"},
		"a revision pasted from elsewhere": {func(_ *world, prod *mirror.Stage) {
			prod.Revisions[0].Annotations[v1alpha1.CopyOfAnnotation] = "id/shop-test/" + prod.Revisions[0].Name
		}, "lacks this workspace's mark"},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
			w.put("dev", release("cart", 1), release("web", 1))
			current := w.promote("prod", "cart")
			tc.spoil(w, w.in("prod"))
			w.put("dev", release("cart", 2))
			w.promote("prod", "web")

			g.Expect(w.image("prod", "cart")).To(Equal("cart:1"))
			g.Expect(w.app("prod", "cart").Current).To(Equal(current))
			g.Expect(w.image("prod", "web")).To(Equal("web:1"), "other apps go on")
			if tc.problem == "" {
				g.Expect(w.last["prod"].Problem).NotTo(HaveOccurred())
			} else {
				g.Expect(w.last["prod"].Problem).To(MatchError(And(ContainSubstring("spec.revisions[cart]"), ContainSubstring(tc.problem))))
			}
		})
	}
}

func TestTenRevisionsStayBesideThePinnedOne(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
	w.put("dev", release("cart", 0))
	pinned := w.promote("prod", "cart")
	for version := range 13 {
		w.put("dev", release("cart", version+1))
		w.settle()
	}
	g.Expect(w.in("prod").Revisions).To(HaveLen(11))
	app := w.app("prod", "cart")
	g.Expect(app).To(And(HaveField("Current", pinned), HaveField("History", HaveLen(9))))
	w.pin("prod", "cart", app.History[0])
	g.Expect(w.image("prod", "cart")).To(Equal("cart:12"))
}

func TestAnAppRemovedUpstreamOffersAnEmptyRevision(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
	w.put("dev", release("cart", 1, mountsData), cartData())
	w.promote("prod", "cart")
	w.drop("dev/Deployment/cart")
	w.drop("dev/PersistentVolumeClaim/data")
	w.settle()
	g.Expect(w.image("prod", "cart")).To(Equal("cart:1"))
	w.promote("prod", "cart")
	g.Expect(w.image("prod", "cart")).To(BeEmpty())
	g.Expect(w.get("prod/PersistentVolumeClaim/data").GetAnnotations()).To(BeEmpty(), "it stays, without our marks")
}

func TestPinsWorkWhileTheUpstreamNamespaceIsGone(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
	w.in("prod").SecretValues = true
	w.put("dev", release("cart", 1), cartLogin("values", "first"))
	first := w.promote("prod", "cart")
	w.put("dev", release("cart", 2))
	second := w.promote("prod", "cart")
	unavailable(w.in("dev"))
	w.pin("prod", "cart", first)
	g.Expect(w.image("prod", "cart")).To(Equal("cart:1"))
	g.Expect(w.app("prod", "cart").Offered).To(Equal(second))
	g.Expect(w.get("prod/Secret/login")).NotTo(BeNil())
}

func TestTheNextEnvironmentFollowsThePinnedRevisionBeforeOverrides(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted", "standby")
	w.put("dev", release("cart", 1))
	w.promote("prod", "cart")
	w.put("dev", release("cart", 2))
	w.in("prod").Spec.Overrides = overrides(six)
	w.settle()
	g.Expect(w.get("prod/Deployment/cart")).To(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(6))), "an override needs no pin of its own")
	g.Expect(w.get("standby/Deployment/cart")).To(HaveField("Spec", release("cart", 1).Spec))

	delete(w.in("prod").Spec.Revisions, "cart")
	w.settle()
	g.Expect(summary(w.last["standby"])).To(Equal("SourceUnknown"))
}

func TestAnObjectInTwoPinnedAppsIsLeftAlone(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
	w.put("dev", release("cart", 1))
	w.promote("prod", "cart")
	w.put("dev", release("basket", 2, func(d *appsv1.Deployment) { d.Name = "cart" }))
	w.promote("prod", "basket")
	g.Expect(summary(w.last["prod"])).To(Equal("TwoApps"))
	w.promote("prod", "cart")
	g.Expect(w.image("prod", "cart")).To(Equal("basket:2"))
}

func TestAnAutoscalersCountMakesNoRevision(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
	autoscaled(w.in("dev"))
	w.put("dev", release("cart", 1))
	w.settle()
	w.put("dev", release("cart", 1, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(9)) }, available))
	w.promote("prod", "cart")
	g.Expect(w.in("prod").Revisions).To(HaveLen(1))
	g.Expect(w.get("prod/Deployment/cart")).To(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(9))))
}

func TestSecretValuesPassAGateAtOnceAndEnterNoRevision(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "prod:Promoted")
	w.in("prod").SecretValues = true
	keys := cartLogin("keys", "hunter2")
	keys.Name, keys.Annotations[corev1.LastAppliedConfigAnnotation] = "own", "hunter2"
	w.put("dev", cartLogin("values", "hunter2"), keys)
	w.settle()
	g.Expect(w.get("prod/Secret/login")).To(HaveField("Data", HaveKeyWithValue("password", []byte("hunter2"))))
	g.Expect(w.get("prod/Secret/own")).To(BeNil())

	w.put("dev", cartLogin("values", "rotated"))
	w.promote("prod", "cart")
	g.Expect(w.get("prod/Secret/own")).To(HaveField("Data", HaveKeyWithValue("password", BeEmpty())))
	g.Expect(w.in("prod").Revisions).To(HaveLen(1), "a hash must say nothing of a value")
	g.Expect(string(w.in("prod").Revisions[0].Data.Raw)).NotTo(Or(
		ContainSubstring("hunter2"), ContainSubstring(base64.StdEncoding.EncodeToString([]byte("hunter2")))))

	w.drop("dev/Secret/login")
	w.settle()
	g.Expect(w.get("prod/Secret/login")).To(BeNil())
}

func TestAHandMadeRevisionStaysWithinItsNamespace(t *testing.T) {
	plan := func(kind, object string) mirror.Result {
		data := []byte(`{"app":"cart","objects":[{"kind":"` + kind + `","object":` + object + `}]}`)
		hash := fmt.Sprintf("%.5x", sha256.Sum256(data))
		revision := appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{
			Name: mirror.RevisionPrefix + hash, Namespace: "shop-prod", Annotations: map[string]string{v1alpha1.AdoptAnnotation: "true"},
		}}
		revision.Data.Raw = data
		w := newWorld("dev", "prod:Promoted")
		w.in("prod").Revisions, w.in("prod").Spec.Revisions["cart"] = []appsv1.ControllerRevision{revision}, hash
		return w.pass("prod")
	}
	g := NewWithT(t)
	g.Expect(plan("ConfigMap", `{"metadata":{"finalizers":["a/b"],"name":"x","namespace":"other"}}`).Copies).To(ConsistOf(
		HaveField("Planned", And(HaveField("Namespace", "shop-prod"), HaveField("Finalizers", BeEmpty())))))
	g.Expect(plan("ClusterRoleBinding", `{"metadata":{"name":"x"}}`).Copies).To(BeEmpty())
	token := plan("Secret", `{"metadata":{"name":"x"},"type":"kubernetes.io/service-account-token"}`)
	g.Expect(token.Copies).To(BeEmpty())
	g.Expect(token.Problem).To(MatchError(ContainSubstring("more of Secret x than its keys")))
}

func TestCopiesAreWrittenAfterWhatTheyNeed(t *testing.T) {
	w := newWorld("dev", "prod")
	w.in("dev").Domain, w.in("prod").Domain = "dev.example.com", "example.com"
	w.put("dev",
		&networkingv1.Ingress{ObjectMeta: partOf("cart", "a"), Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{Host: "dev.example.com"}}}},
		&corev1.Service{ObjectMeta: partOf("cart", "y"), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "cart"}}},
		release("cart", 1, mountsData), cartData(), cartLogin("keys", ""), &corev1.ConfigMap{ObjectMeta: partOf("cart", "z")})
	var kinds []string
	for _, c := range w.pass("prod").Copies {
		kinds = append(kinds, string(c.Kind))
	}
	NewWithT(t).Expect(strings.Join(kinds, " ")).To(Equal("Secret ConfigMap PersistentVolumeClaim Service Deployment Ingress"))
}

func TestAClaimStaysACopyWhileItIsOnlyUnmounted(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "test", "prod")
	w.put("dev", release("cart", 1, mountsData), cartData())
	w.settle()
	w.drop("dev/Deployment/cart")
	w.settle()
	w.put("dev", release("cart", 2, mountsData))
	w.settle()
	g.Expect(w.last["test"].Blocked).To(BeEmpty())
	g.Expect(w.last["prod"].Blocked).To(BeEmpty())
}

func TestPinWarnings(t *testing.T) {
	w := newWorld("dev", "prod:Promoted")
	offer := func() string { w.settle(); return w.app("prod", "cart").Offered }
	w.put("dev", release("cart", 1, mountsData), cartData())
	current := offer()
	w.put("dev", release("cart", 1, mountsData, func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 5 }))
	harmless := offer()
	w.put("dev", release("cart", 2, mountsData))
	upgrade := offer()
	w.drop("dev/Deployment/cart")
	empty := offer()

	for name, tc := range map[string]struct {
		sync     v1alpha1.SyncMode
		from, to string
		want     []string
	}{
		"the same pin":      {"Promoted", current, current, nil},
		"no change to pods": {"Promoted", current, harmless, nil},
		"a new image":       {"Promoted", current, upgrade, []string{"replaces the pods of Deployment cart"}},
		"an empty revision": {"Promoted", current, empty, []string{"deletes Deployment/cart", "stops mirroring PersistentVolumeClaim/data"}},
		"a first pin":       {"Promoted", "", current, []string{"no earlier revision"}},
		"an unknown pin":    {"Promoted", current, "typo", []string{`"typo": there is no such revision`}},
		"no gate":           {"Continuous", "", current, []string{"has no effect unless"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pinning := func(hash string) *v1alpha1.Environment {
				return &v1alpha1.Environment{
					Spec: v1alpha1.EnvironmentSpec{Revisions: map[string]string{"cart": hash}}, Status: v1alpha1.EnvironmentStatus{Sync: tc.sync},
				}
			}
			warnings := mirror.PinWarnings(pinning(tc.from), pinning(tc.to), w.in("prod").Revisions)
			g.Expect(warnings).To(HaveLen(len(tc.want)))
			for i, want := range tc.want {
				g.Expect(warnings[i]).To(HavePrefix("spec.revisions[cart]: " + want))
			}
		})
	}
}
