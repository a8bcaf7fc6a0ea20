package plan

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/resource"
)

func ignited(t *testing.T, spec string) Inputs {
	t.Helper()
	in := inputs(t, spec)
	in.Bootstrap.Format, in.Bootstrap.Hash, in.Parent.Spec.S3Bucket = "ignition", Hash([]byte("1")), &capa.S3Bucket{Name: "b"}
	return in
}

func settledInS3(t *testing.T, presign string) (*world, Inputs) {
	t.Helper()
	in := ignited(t, `ignition: {}`)
	in.Parent.Spec.S3Bucket.PresignedURLDuration = presign
	w := &world{pool: in.Pool}
	w.settle(t, wanted(t, in))
	return w, in
}

func TestWhereIgnitionDataGoes(t *testing.T) {
	source := `[{"source":"s3://b/machine-pool/pool/` + Hash([]byte("1")) + `"}]`
	for spec, stub := range map[string]string{
		`{}`: "",
		`ignition: {storageType: UnencryptedUserData}`: "",
		`ignition: {}`:                      `{"ignition":{"version":"2.3.0","config":{"append":` + source + `}}}`,
		`ignition: {proxy: {httpProxy: p}}`: `{"ignition":{"version":"2.3.0","config":{"append":` + source + `}}}`,
		`ignition: {version: "3.1", proxy: {httpProxy: p, httpsProxy: s, noProxy: [a]}, tls: {certificateAuthorities: [ca]}}`: `{"ignition":{"version":"3.1.0",
			"config":{"merge":` + source + `},"proxy":{"httpProxy":"p","httpsProxy":"s","noProxy":["a"]},"security":{"tls":{"certificateAuthorities":[{"source":"ca"}]}}}}`,
	} {
		g, stored := NewWithT(t), wanted(t, ignited(t, spec)).Stored
		if g.Expect(stored == nil).To(Equal(stub == ""), spec); stored != nil {
			g.Expect(stored.Stub.Encode()).To(MatchJSON(stub), spec)
		}
	}
}

func TestOnlyIgnitionsFormatEscapesTheSizeLimit(t *testing.T) {
	g, in := NewWithT(t), ignited(t, `ignition: {}`)
	in.Bootstrap.Size = 1 << 20
	g.Expect(Want(in, found)).Error().NotTo(HaveOccurred())
	in.Bootstrap.Format = "cloud-config"
	g.Expect(Want(in, found)).Error().To(haveReason("BootstrapDataTooLarge"))
}

func TestIgnitionProblems(t *testing.T) {
	for name, tc := range map[string]struct {
		edit   func(*Inputs)
		reason string
	}{
		"no bucket":             {func(in *Inputs) { in.Parent.Spec.S3Bucket = nil }, "NoBucket"},
		"EKS":                   {func(in *Inputs) { in.Parent.Kind = capa.KindAWSManagedControlPlane }, "NoBucket"},
		"a URL for over a week": {func(in *Inputs) { in.Parent.Spec.S3Bucket.PresignedURLDuration = "169h" }, "BadDuration"},
		"a large authority": {func(in *Inputs) {
			in.Pool.Spec.Ignition.TLS = &infrav1.IgnitionTLS{CertificateAuthorities: []string{string(make([]byte, maxUserData))}}
		}, "BootstrapDataTooLarge"},
	} {
		in := ignited(t, `ignition: {version: "3.4"}`)
		tc.edit(&in)
		NewWithT(t).Expect(Want(in, found)).Error().To(haveReason(tc.reason), name)
	}
}

func TestTheObjectIsWrittenAgainBeforeItExpiresAndWhenItIsMissing(t *testing.T) {
	g := NewWithT(t)
	w, in := settledInS3(t, "")
	w.now = w.seen.Objects[0].Written.Add(11 * time.Hour)
	step := w.pass(wanted(t, in), whole)
	g.Expect(step.Calls()).To(BeFalse())
	g.Expect(step.WakeAfter).To(Equal(time.Hour))

	w.now = w.now.Add(time.Hour)
	g.Expect(w.pass(wanted(t, in), whole)).To(And(HaveField("PutObject", true), HaveField("NewVersion", BeEmpty())))
	w.seen.Objects = nil
	g.Expect(w.pass(wanted(t, in), whole).PutObject).To(BeTrue())
}

func TestAPresignedURLIsRenewedAtHalfItsLifeWithNoRefresh(t *testing.T) {
	g := NewWithT(t)
	w, in := settledInS3(t, "1h")
	w.now = w.seen.Template.Latest().Stub.Signed.Add(20 * time.Minute)
	step := w.pass(wanted(t, in), whole)
	g.Expect(step.Calls()).To(BeFalse())
	g.Expect(step.WakeAfter).To(Equal(10 * time.Minute))

	w.now = w.now.Add(10 * time.Minute)
	w.settle(t, wanted(t, in))
	g.Expect(w.seen.Template.Versions).To(HaveLen(2))
	g.Expect(w.seen.Refreshes).To(BeEmpty())
}

func TestAnObjectGoesWithTheLastVersionThatFetchesIt(t *testing.T) {
	g := NewWithT(t)
	w, in := settledInS3(t, "")
	strangers := []resource.Object{{Bucket: "b", Key: "machine-pool/pool/notes"}, {Bucket: "b", Key: "machine-pool/pool-2/" + Hash(nil)}}
	w.seen.Objects = append(w.seen.Objects, strangers...)
	for _, data := range []string{"2", "3", "4"} {
		in.Bootstrap.Hash = Hash([]byte(data))
		w.settle(t, wanted(t, in))
	}
	key := func(data string) OmegaMatcher { return HaveField("Key", "machine-pool/pool/"+Hash([]byte(data))) }
	g.Expect(w.seen.Objects).To(ConsistOf(key("1"), key("3"), key("4"), strangers[0], strangers[1]))
	g.Expect(w.seen.Refreshes).To(BeEmpty())

	in.Pool.Spec.Ignition = nil
	w.settle(t, wanted(t, in))
	g.Expect(w.seen.Template.Latest().Stub).To(BeNil())
	g.Expect(Buckets(in.Pool, nil)).To(ConsistOf("b"), "objects remain for deletion to find")
}
