package meter

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// Calls counts the requests that pass its proxies.
type Calls struct {
	mu      sync.Mutex
	sorts   map[string]int
	total   int
	servers []*httptest.Server
}

// Front starts a proxy on loopback before the server at address, and returns the proxy's.
func (c *Calls) Front(name, address string) (string, error) {
	upstream, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 100, DisableCompression: true}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.add(name + " " + cmp.Or(awsAction(r), r.Method))
		dropDefaults(r)
		proxy.ServeHTTP(w, r)
	}))
	c.servers = append(c.servers, server)
	return server.URL, nil
}

// dropDefaults removes a default that YTsaurus's Go SDK spells out, and that the stand-in
// knows only for the commands to which our client gives it.
func dropDefaults(r *http.Request) {
	const header = "X-YT-Parameters"
	if parameters := r.Header.Get(header); parameters != "" {
		r.Header.Set(header, strings.Replace(parameters, "force=%false;", "", 1))
	}
}

// awsAction returns the operation of a request in AWS's query protocol, or "".
func awsAction(r *http.Request) string {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return ""
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body))
	return form.Get("Action")
}

func (c *Calls) add(sort string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sorts == nil {
		c.sorts = map[string]int{}
	}
	c.sorts[sort]++
	c.total++
}

// Pending returns the number of calls that the next [Calls.Next] would report.
func (c *Calls) Pending() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// Next returns the calls since the last time, in all and by sort.
func (c *Calls) Next() (total int, sorts map[string]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	total, sorts, c.total, c.sorts = c.total, c.sorts, 0, nil
	return total, sorts
}

func (c *Calls) Close() {
	for _, server := range c.servers {
		server.CloseClientConnections()
		server.Close()
	}
}
