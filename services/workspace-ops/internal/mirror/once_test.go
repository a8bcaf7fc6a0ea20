package mirror_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/api/workspace/v1alpha1"
)

func icebergWorld() *world { return newWorld("fat:Once", "sit:Once", "uat:Once") }

func TestOnceCopiesFromAnyEnvironmentWithNoMarkAndNeverAgain(t *testing.T) {
	g, w := NewWithT(t), icebergWorld()
	w.in("uat").Spec.Overrides = overrides(six)
	w.put("sit", release("cart", 1), cartLogin("", "hunter2"))
	w.settle()
	for _, path := range []string{"fat/Deployment/cart", "uat/Deployment/cart", "fat/Secret/login"} {
		g.Expect(w.get(path).GetAnnotations()).To(BeEmpty())
		g.Expect(w.get(path).GetLabels()).NotTo(HaveKey(v1alpha1.MirroredFromLabel))
	}
	g.Expect(w.get("uat/Deployment/cart")).To(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(6))))
	g.Expect(w.get("fat/Secret/login")).To(HaveField("Data", HaveKeyWithValue("password", BeEmpty())))
	g.Expect(w.last["uat"].Blocked).To(BeEmpty())

	w.put("sit", release("cart", 2))
	w.settle()
	g.Expect(w.image("fat", "cart")).To(Equal("cart:1"))
	w.drop("sit/Deployment/cart")
	w.settle()
	g.Expect(w.image("fat", "cart")).To(Equal("cart:1"))
	g.Expect(w.image("sit", "cart")).To(BeEmpty(), "the original stays deleted too")
}

func TestFault4ACopyMadeOnceStaysDeletedWhileAnyEnvironmentHoldsIt(t *testing.T) {
	g, w := NewWithT(t), icebergWorld()
	w.put("fat", release("cart", 1))
	w.settle()
	w.drop("uat/Deployment/cart")
	w.settle()
	g.Expect(w.image("uat", "cart")).To(BeEmpty())
	g.Expect(w.in("uat").Status.CopiedOnce).To(ConsistOf("Deployment/cart"))

	w.drop("fat/Deployment/cart")
	w.drop("sit/Deployment/cart")
	unavailable(w.in("sit"))
	g.Expect(w.pass("uat").CopiedOnce).To(HaveLen(1), "what sit holds is not known")
	w.in("sit").Unavailable = ""
	w.settle()
	g.Expect(w.in("uat").Status.CopiedOnce).To(BeEmpty())
	w.put("sit", release("cart", 2))
	w.settle()
	g.Expect(w.image("uat", "cart")).To(Equal("cart:2"))
}

func TestOnceLeavesANamesakeAloneAndTakesNoMarkedCopy(t *testing.T) {
	g, w := NewWithT(t), newWorld("dev", "test", "lab:Once")
	w.in("test").Spec.Overrides = overrides(six)
	w.put("dev", release("cart", 1), release("web", 1), release("private", 1, annotated(v1alpha1.MirrorAnnotation, "false")))
	w.put("lab", release("web", 7))
	w.pass("test")
	w.drop("dev/Deployment/cart")
	g.Expect(summary(w.pass("lab"))).To(BeEmpty())
	g.Expect(w.image("lab", "web")).To(Equal("web:7"))
}
