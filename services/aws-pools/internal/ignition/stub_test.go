package ignition

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestParseGoesByMeaning(t *testing.T) {
	stub := Stub{Version: "2.3.0", Source: "s3://b/k"}
	for userData, want := range map[string]*Stub{
		string(stub.Encode()): &stub,
		`{"ignition":{"config":{"append":[{"source":"s3://b/k","verification":{}}]},"security":{"tls":{}},"timeouts":{},"version":"2.3.0"},"networkd":{},"storage":{}}`: &stub,
		`{"ignition":{"config":{"append":[{"source":"s3://b/k"}]},"version":"2.3.0"},"passwd":{"users":[{"name":"a"}]}}`:                                                nil,
		`{"ignition":{"version":"3.4.0"}}`: nil,
		`#cloud-config`:                    nil,
	} {
		NewWithT(t).Expect(Parse([]byte(userData))).To(Equal(want), userData)
	}
}

func TestParseKeepsOnlyTheLifeOfASignature(t *testing.T) {
	signed := Stub{Version: "3.4.0", Source: "https://b.s3.example/k?X-Amz-Date=20260102T030405Z&X-Amz-Expires=900&X-Amz-Signature=secret"}
	NewWithT(t).Expect(Parse(signed.Encode())).To(Equal(&Stub{
		Version: "3.4.0", Source: "https://b.s3.example/k", Signed: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Life: 15 * time.Minute,
	}))
}

func TestFetches(t *testing.T) {
	for source, want := range map[string][2]bool{
		"s3://b/p/k":                {true, false},
		"s3://b.c/p/k":              {false, false},
		"https://b.s3.example/p/k":  {false, true},
		"https://s3.example/b/p/k":  {false, true},
		"https://s3.example/ab/p/k": {false, false},
		"https://b.s3.example/p/j":  {false, false},
	} {
		stub := Stub{Source: source}
		NewWithT(t).Expect([2]bool{stub.Fetches("b", "p/k", false), stub.Fetches("b", "p/k", true)}).To(Equal(want), source)
	}
}
