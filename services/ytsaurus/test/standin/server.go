// Package standin plays YTsaurus clusters, for tests and the sandbox: a Cypress tree for
// each, behind the HTTP API v4, which refuses what a server would. It talks to no API
// server: package kube, or a simulation, hands it objects and jobs.
//
// Every mutation passes the list [rules], and every job is an entry of [effects]. A [judge]
// notes each [Breach] of the order that an update must keep. A cluster goes wrong by a
// [Fault]; faults on the wire are handlers around the [Server].
package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

const (
	apiPrefix    = "/api/v4/"
	treePrefix   = "/standin/trees/"
	breachPrefix = "/standin/breaches/"
)

// Options are all optional.
type Options struct {
	// CellDelay is how long a tablet cell takes to turn healthy, and to vanish.
	CellDelay time.Duration
	Now       func() time.Time
	// Dir keeps the trees for the next start.
	Dir string
	// OnBreach is told of each breach as it is found.
	OnBreach func(Breach)
}

// Server is the HTTP proxy of all clusters, which it tells apart by the caller's token.
type Server struct {
	// Refresh, if set, has a namespace's cluster observe the present before the cluster judges.
	Refresh func(ctx context.Context, namespace string) error

	options Options
	// verdicts outlive their clusters.
	verdicts verdicts

	mu sync.Mutex
	// clusters are in the order of their birth.
	clusters []resident
}

type resident struct {
	namespace string
	*Cluster
}

// New returns a server with no cluster.
func New(options Options) *Server {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Server{options: options}
}

func (s *Server) index(namespace string) int {
	return slices.IndexFunc(s.clusters, func(r resident) bool { return r.namespace == namespace })
}

// Find returns a namespace's cluster, or nil.
func (s *Server) Find(namespace string) *Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(namespace); i >= 0 {
		return s.clusters[i].Cluster
	}
	return nil
}

// Start returns a namespace's cluster. One with another identity is replaced by a newborn one.
func (s *Server) Start(namespace, identity string) *Cluster {
	if c := s.Find(namespace); c != nil && c.Identity == identity {
		return c
	}
	file := s.file(namespace)
	c := &Cluster{Identity: identity, options: s.options, replies: map[string]yson.Dict{}, keep: file.save, started: map[string]time.Time{}}
	c.judge = &judge{c: c, namespace: namespace, verdicts: &s.verdicts}
	if c.root = file.load(identity); c.root == nil {
		c.newborn()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusters = append(s.others(namespace), resident{namespace, c})
	return c
}

// Forget drops a namespace's cluster.
func (s *Server) Forget(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusters = s.others(namespace)
	s.file(namespace).remove()
}

// others returns a copy, since requests read the list without the lock.
func (s *Server) others(namespace string) []resident {
	return slices.DeleteFunc(slices.Clone(s.clusters), func(r resident) bool { return r.namespace == namespace })
}

// clusterOf returns the cluster that knows a token: the youngest, if several do.
func (s *Server) clusterOf(token string) (*Cluster, string) {
	s.mu.Lock()
	all := s.clusters
	s.mu.Unlock()
	for _, c := range slices.Backward(all) {
		c.mu.Lock()
		user := c.userOf(token)
		c.mu.Unlock()
		if user != "" {
			return c.Cluster, user
		}
	}
	return nil, ""
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if namespace, ok := strings.CutPrefix(r.URL.Path, treePrefix); ok {
		tree := map[string]string{}
		if c := s.Find(namespace); c != nil {
			tree = c.Tree()
		}
		_ = json.NewEncoder(w).Encode(tree)
		return
	}
	if namespace, ok := strings.CutPrefix(r.URL.Path, breachPrefix); ok {
		if err := s.refresh(r.Context(), namespace); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(s.verdicts.of(namespace))
		return
	}
	reply, status, err := s.serve(r)
	if err == nil {
		_, _ = w.Write(yson.Binary(reply.Map()))
		return
	}
	// A server's own code is seldom at the top of the tree.
	tree := ytclient.Error{Code: ytclient.CodeGeneric, Message: err.Error()}
	if cause, ok := errors.AsType[*ytclient.Error](err); ok {
		tree.Message, tree.Inner = "The command failed", []ytclient.Error{*cause}
	}
	encoded, _ := json.Marshal(tree)
	w.Header().Set("X-YT-Error", string(encoded))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encoded)
}

func (s *Server) serve(r *http.Request) (yson.Dict, int, error) {
	name := strings.TrimPrefix(r.URL.Path, apiPrefix)
	cmd, known := commands[name]
	switch {
	case !known:
		return nil, http.StatusNotFound, fmt.Errorf("command %q is not registered", name)
	case r.Method != cmd.method:
		return nil, http.StatusMethodNotAllowed, fmt.Errorf("command %q takes the method %s", name, cmd.method)
	case r.Header.Get("X-YT-Header-Format") != "<format=text>yson" || !strings.HasSuffix(r.Header.Get("X-YT-Output-Format"), "yson"):
		return nil, http.StatusBadRequest, errors.New("the stand-in speaks only YSON, and the request does not ask for it")
	}
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "OAuth ")
	c, user := s.clusterOf(token)
	if !ok || c == nil {
		return nil, http.StatusUnauthorized, refuse(ytclient.CodeUnauthenticated, "Token is missing in Cypress")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	in := call{user: user, name: name}
	if in.parameters, err = parametersOf(r, body); err == nil && r.Method == http.MethodPut {
		in.input, err = yson.Parse(string(body))
	}
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	if matters(in) {
		if err := s.refresh(r.Context(), c.judge.namespace); err != nil {
			return nil, http.StatusServiceUnavailable, err
		}
	}

	defer c.lock()()
	switch {
	case !c.pods.Proxy:
		return nil, http.StatusServiceUnavailable, errors.New("the cluster has no ready HTTP proxy")
	case !c.pods.Quorum:
		return nil, http.StatusServiceUnavailable, errors.New("the masters have no quorum")
	}
	reply, err := c.execute(cmd, in)
	return reply, http.StatusBadRequest, err
}

func (s *Server) refresh(ctx context.Context, namespace string) error {
	if s.Refresh == nil {
		return nil
	}
	return s.Refresh(ctx, namespace)
}

func parametersOf(r *http.Request, body []byte) (yson.Map, error) {
	written := r.Header.Get("X-YT-Parameters")
	if r.Method == http.MethodPost {
		written = cmp.Or(string(body), written)
	}
	v, err := yson.Parse(written)
	parameters, ok := v.(yson.Map)
	if !ok {
		return nil, errors.Join(errors.New("the parameters are no YSON map"), err)
	}
	return parameters, nil
}

// Describe names a request by its command and the type that it creates, and says whether it
// changes anything. Paths are left out, since they differ between runs. A removal is "delete".
func Describe(r *http.Request, body []byte) (operation string, write bool) {
	operation = strings.TrimPrefix(r.URL.Path, apiPrefix)
	write = commands[operation].method != http.MethodGet
	if parameters, err := parametersOf(r, body); err == nil && operation == "create" {
		operation += " " + text(parameters, "type")
	}
	if operation == "remove" {
		operation = "delete"
	}
	return operation, write
}
