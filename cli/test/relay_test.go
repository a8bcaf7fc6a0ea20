package test

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/client-go/rest"
)

// relay stands between the plugin and the API server, so that one control plane can also be one
// that is down, or that lacks some CRDs.
type relay struct {
	*httptest.Server
	// sent and received are the bodies that have passed.
	sent, received *gbytes.Buffer
	down           atomic.Bool
}

func newRelay(hiddenGroups ...string) *relay {
	GinkgoHelper()
	target, err := url.Parse(sandbox.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	r := &relay{sent: gbytes.NewBuffer(), received: gbytes.NewBuffer()}
	proxy := &httputil.ReverseProxy{
		ErrorLog: log.New(GinkgoWriter, "relay: ", 0),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.Header.Del("Accept-Encoding")
			if request.Out.Body != nil {
				request.Out.Body = tee(request.Out.Body, r.sent)
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if response.Request.URL.Path == "/apis" {
				return hide(response, hiddenGroups)
			}
			response.Body = tee(response.Body, r.received)
			return nil
		},
	}
	proxy.Transport, err = rest.TransportFor(sandbox.Config)
	Expect(err).NotTo(HaveOccurred())
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !r.down.Load() {
			proxy.ServeHTTP(w, request)
		} else if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			// A client gives up on this at once, as on a closed port, and the port stays ours.
			_, _ = io.WriteString(connection, "down\r\n\r\n")
			connection.Close()
		}
	}))
	DeferCleanup(r.Close)
	return r
}

func (r *relay) fail() {
	r.down.Store(true)
	r.CloseClientConnections()
}

func tee(body io.ReadCloser, copied io.Writer) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(body, copied), body}
}

func hide(response *http.Response, groups []string) error {
	defer response.Body.Close()
	var list discoveryv2.APIGroupDiscoveryList
	if err := json.NewDecoder(response.Body).Decode(&list); err != nil {
		return err
	}
	list.Items = slices.DeleteFunc(list.Items, func(group discoveryv2.APIGroupDiscovery) bool { return slices.Contains(groups, group.Name) })
	encoded, err := json.Marshal(list)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(encoded)), -1
	response.Header.Del("Content-Length")
	return err
}
