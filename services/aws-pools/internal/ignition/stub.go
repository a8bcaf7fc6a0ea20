// Package ignition writes and reads the stub: the user data that tells Ignition to
// fetch an instance's real configuration from S3.
package ignition

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultVersion is that of the stub when the spec names none.
const DefaultVersion = "2.3"

// HasFetchOptions reports whether a stub of that version can hold a proxy and certificate authorities.
func HasFetchOptions(version string) bool { return version >= "3.1" }

// Stub is the meaning of a stub.
type Stub struct {
	// Version has three parts.
	Version string `json:"version"`
	// Source is the URL of the configuration.
	Source                 string   `json:"source"`
	Proxy                  Proxy    `json:"proxy,omitzero"`
	CertificateAuthorities []string `json:"certificateAuthorities,omitempty"`
	// Signed and Life say when a presigned Source was signed, and for how long.
	Signed time.Time     `json:"-"`
	Life   time.Duration `json:"-"`
}

type Proxy struct {
	HTTP    string   `json:"httpProxy,omitempty"`
	HTTPS   string   `json:"httpsProxy,omitempty"`
	NoProxy []string `json:"noProxy,omitempty"`
}

type document struct {
	Ignition struct {
		Version string `json:"version"`
		Config  struct {
			Append []reference `json:"append,omitempty"`
			Merge  []reference `json:"merge,omitempty"`
		} `json:"config"`
		Proxy    Proxy `json:"proxy,omitzero"`
		Security struct {
			TLS struct {
				CertificateAuthorities []reference `json:"certificateAuthorities"`
			} `json:"tls"`
		} `json:"security,omitzero"`
	} `json:"ignition"`
}

type reference struct {
	Source string `json:"source"`
}

// Encode returns the stub as user data.
func (s Stub) Encode() []byte {
	var d document
	d.Ignition.Version, d.Ignition.Proxy = s.Version, s.Proxy
	if source := []reference{{s.Source}}; strings.HasPrefix(s.Version, "2.") {
		d.Ignition.Config.Append = source
	} else {
		d.Ignition.Config.Merge = source
	}
	tls := &d.Ignition.Security.TLS
	for _, authority := range s.CertificateAuthorities {
		tls.CertificateAuthorities = append(tls.CertificateAuthorities, reference{authority})
	}
	text, _ := json.Marshal(d) // Strings always encode.
	return text
}

// Parse returns nil unless the user data is a stub and no more. The query of a presigned
// URL is left out: it differs each time, and lets anyone read the configuration.
func Parse(userData []byte) *Stub {
	var tree any
	if json.Unmarshal(userData, &tree) != nil {
		return nil
	}
	// Cluster API Provider AWS writes every section of the format, most of them empty.
	text, _ := json.Marshal(dropEmpty(tree))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var d document
	if decoder.Decode(&d) != nil {
		return nil
	}
	sources := slices.Concat(d.Ignition.Config.Append, d.Ignition.Config.Merge)
	if len(sources) != 1 {
		return nil
	}

	source, query, _ := strings.Cut(sources[0].Source, "?")
	stub := &Stub{Version: d.Ignition.Version, Source: source, Proxy: d.Ignition.Proxy}
	for _, authority := range d.Ignition.Security.TLS.CertificateAuthorities {
		stub.CertificateAuthorities = append(stub.CertificateAuthorities, authority.Source)
	}
	// What cannot be read stays zero, which counts as expired.
	values, _ := url.ParseQuery(query)
	stub.Signed, _ = time.Parse("20060102T150405Z", values.Get("X-Amz-Date"))
	seconds, _ := strconv.Atoi(values.Get("X-Amz-Expires"))
	stub.Life = time.Duration(seconds) * time.Second
	return stub
}

// dropEmpty returns decoded JSON without its nulls and empty objects.
func dropEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = dropEmpty(child)
		}
		if maps.DeleteFunc(value, func(_ string, child any) bool { return child == nil }); len(value) == 0 {
			return nil
		}
	case []any:
		for i, child := range value {
			value[i] = dropEmpty(child)
		}
	}
	return value
}

// SameOptions reports whether two stubs differ at most in their source.
func (s Stub) SameOptions(other Stub) bool {
	other.Source = s.Source
	return bytes.Equal(s.Encode(), other.Encode())
}

// Fetches reports whether the source is that object, by any of S3's styles of URL.
func (s Stub) Fetches(bucket, key string, presigned bool) bool {
	u, err := url.Parse(s.Source)
	switch {
	case err != nil || presigned == (u.Scheme == "s3"):
		return false
	case u.Path == "/"+key:
		return u.Host == bucket || presigned && strings.HasPrefix(u.Host, bucket+".")
	}
	return presigned && strings.HasSuffix(u.Path, "/"+bucket+"/"+key)
}

// FullVersion returns a spec's version in three parts.
func FullVersion(version string) string { return cmp.Or(version, DefaultVersion) + ".0" }
