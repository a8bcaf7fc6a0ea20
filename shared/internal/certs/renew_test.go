package certs

import (
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"
)

var (
	names = []string{"hooks.example.svc", "localhost"}
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Another replica may lag, and so may the API server, so neighbouring states must work together.
func TestRenewalNeverBreaksTrust(t *testing.T) {
	g := NewWithT(t)
	data, err := renew(nil, names, epoch)
	g.Expect(err).NotTo(HaveOccurred())
	firstKey, mostCAs := data[caKeyKey], 0

	for now := epoch; now.Before(epoch.Add(caLifetime + 30*day)); now = now.Add(10 * day) {
		next, err := renew(data, names, now)
		g.Expect(err).NotTo(HaveOccurred())
		for _, bundle := range [][]byte{data[bundleKey], next[bundleKey]} {
			for _, served := range []map[string][]byte{data, next} {
				mixed := maps.Clone(served)
				mixed[bundleKey] = bundle
				g.Expect(servesUntil(mixed, names, now)).To(BeTrue(), "at %s", now)
			}
		}
		g.Expect(renew(next, names, now)).To(Equal(next), "a second renewal changes nothing")
		cas, err := certutil.ParseCertsPEM(next[bundleKey])
		g.Expect(err).NotTo(HaveOccurred())
		data, mostCAs = next, max(mostCAs, len(cas))
	}

	g.Expect(data[caKeyKey]).NotTo(Equal(firstKey))
	g.Expect(mostCAs).To(Equal(2))
	g.Expect(certutil.ParseCertsPEM(data[bundleKey])).To(HaveLen(1), "the expired CA is dropped")
}

func TestRenewalMendsDamage(t *testing.T) {
	sound, err := renew(nil, names, epoch)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for key := range sound {
		t.Run(key, func(t *testing.T) {
			g, damaged := NewWithT(t), maps.Clone(sound)
			damaged[key] = []byte("rubbish")
			mended, err := renew(damaged, names, epoch)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(servesUntil(mended, names, epoch)).To(BeTrue())
			g.Expect(signingCA(mended)).NotTo(BeNil())
		})
	}
}
