// Package rig gives a test one running cluster of the stand-in, with no control plane.
package rig

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/services/ytsaurus/test/standin"
)

const (
	// Name is the cluster's, and its namespace's.
	Name = "yt"
	// Token is the operator's.
	Token = "ytct-operator"
)

// Rig is a cluster whose first jobs have run.
type Rig struct {
	*standin.Cluster
	Server *standin.Server
	URL    string
	// Client logs in as the operator.
	Client *ytclient.Client

	t     testing.TB
	mu    sync.Mutex
	calls []Call
	fault func(Call) int
}

// Call is a request that the stand-in has served. Number counts from 1.
type Call struct {
	Number    int
	Operation string
	Write     bool
}

// Healthy is a cluster with three primary masters, all of whose pods are ready.
func Healthy() standin.Pods {
	return standin.Pods{Quorum: true, Proxy: true, TabletNode: true, Masters: map[int][]standin.Peer{0: {
		{Address: "ms-0:9010", Ready: true}, {Address: "ms-1:9010", Ready: true}, {Address: "ms-2:9010", Ready: true},
	}}}
}

// MastersJob returns a run of the masters' job.
func MastersJob(reason string) standin.Job {
	return standin.Job{Name: "yt-master-init-job-default", Reason: reason, Facts: standin.Facts{
		Name: Name, CellDescriptors: yson.Map{}, Connection: yson.Nest(yson.String("1-2-3-4"), "primary_master", "cell_id"),
	}}
}

// Start serves a cluster until the test ends.
func Start(t testing.TB, options standin.Options) *Rig {
	t.Helper()
	r := &Rig{t: t, Server: standin.New(options)}
	r.Cluster = r.Server.Start(Name, "first")
	r.SetPods(Healthy())
	if err := cmp.Or(r.Play(MastersJob("CellsInitialization")), r.Play(MastersJob("ClusterInitialization")),
		r.Play(standin.Job{Name: "yt-client-init-job-user", Token: Token})); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(server.Close)
	r.URL = server.URL
	r.Client = r.As(Token)
	return r
}

// As returns a client with another token. Its deadline is too long for a loaded machine to reach.
func (r *Rig) As(token string) *ytclient.Client {
	client := ytclient.New(r.URL, token)
	client.Timeout = time.Minute
	return client
}

func (r *Rig) serve(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	defer r.mu.Unlock()
	call := Call{Number: len(r.calls) + 1}
	call.Operation, call.Write = standin.Describe(request, body)
	r.calls = append(r.calls, call)
	if r.fault != nil {
		if status := r.fault(call); status != 0 {
			r.Server.ServeHTTP(httptest.NewRecorder(), request)
			w.WriteHeader(status)
			return
		}
	}
	r.Server.ServeHTTP(w, request)
}

// Record returns the calls that do makes. A call for which fault returns an HTTP status takes
// effect, and its sender gets that status. Fault may be nil.
func (r *Rig) Record(fault func(Call) int, do func() error) ([]Call, error) {
	r.mu.Lock()
	r.calls, r.fault = nil, fault
	r.mu.Unlock()
	err := do()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = nil
	return r.calls, err
}

// Set writes a value given as YSON text.
func (r *Rig) Set(path, text string) {
	r.t.Helper()
	v, err := yson.Parse(text)
	if err == nil {
		err = r.Client.Set(r.t.Context(), path, v)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}
