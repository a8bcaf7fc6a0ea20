// Package ocm is a strict stand-in for OpenShift Cluster Manager's node pools and for Red
// Hat's token service. It shares no type with the service's client, so that a wrong field
// name there is refused here.
package ocm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// Options set up a [Server].
type Options struct {
	// Compute gets a tagged instance for each node. With nil there are none.
	Compute *ec2.Client
	Region  string
	// PageSize caps a page, whatever is asked for. It defaults to 100.
	PageSize int
	// TokenLife defaults to 15 minutes.
	TokenLife time.Duration
}

// Server holds any number of clusters. One exists from its first mention, with the empty pool
// [DefaultPool]. Each change takes effect after a moment, at the next request about its cluster.
type Server struct {
	options Options
	mux     *http.ServeMux

	mu       sync.Mutex
	clusters map[string]*cluster
	tokens   map[string]time.Time
	serial   int
}

// Call is a request about a cluster.
type Call struct {
	Method string
	// Path is what follows the cluster's ID, such as node_pools/workers.
	Path   string
	Body   string
	Status int
}

// Controls make a cluster misbehave.
type Controls struct {
	// UpgradeState, if set, is the state in which upgrades stay, such as scheduled or failed.
	UpgradeState string
	// Message is given as every pool's status.message.
	Message string
	// HoldDeletion keeps deleted pools from going.
	HoldDeletion bool
	// Refuse answers 400 to each write whose body has this text.
	Refuse string
}

// Record is what tests may know of a cluster.
type Record struct {
	Pools map[string]Pool
	Calls []Call
}

type cluster struct {
	mu       sync.Mutex
	id       string
	pools    map[string]*Pool
	calls    []Call
	controls Controls
}

// DefaultPool is the pool that a cluster is born with.
const DefaultPool = "default"

const clustersPath = "/api/clusters_mgmt/v1/clusters/"

// New returns a server with no clusters.
func New(options Options) *Server {
	s := &Server{options: options, mux: http.NewServeMux(), clusters: map[string]*cluster{}, tokens: map[string]time.Time{}}
	s.mux.HandleFunc("POST "+TokenPath, s.token)
	for pattern, handler := range map[string]handler{
		"GET node_pools":                                     s.listPools,
		"POST node_pools":                                    s.createPool,
		"GET node_pools/{pool}":                              withPool(getPool),
		"PATCH node_pools/{pool}":                            withPool(patchPool),
		"DELETE node_pools/{pool}":                           withPool(deletePool),
		"GET node_pools/{pool}/upgrade_policies":             withPool(s.listPolicies),
		"POST node_pools/{pool}/upgrade_policies":            withPool(createPolicy),
		"DELETE node_pools/{pool}/upgrade_policies/{policy}": withPool(deletePolicy),
	} {
		method, path, _ := strings.Cut(pattern, " ")
		s.mux.Handle(method+" "+clustersPath+"{cluster}/"+path, s.api(handler))
	}
	s.mux.HandleFunc("GET "+controlPath+"{cluster}", s.record)
	s.mux.HandleFunc("PUT "+controlPath+"{cluster}", s.control)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// lock returns a cluster, which the caller must unlock.
func (s *Server) lock(id string) *cluster {
	s.mu.Lock()
	c := s.clusters[id]
	if c == nil {
		c = &cluster{id: id, pools: map[string]*Pool{DefaultPool: {Spec: Spec{ID: DefaultPool, Replicas: new(0)}}}}
		s.clusters[id] = c
	}
	s.mu.Unlock()
	c.mu.Lock()
	return c
}

type request struct {
	*http.Request

	cluster *cluster
	body    []byte
}

type reply struct {
	status int
	body   any
}

type handler func(request) reply

func failure(status int, format string, args ...any) reply {
	return reply{status, map[string]string{
		"kind": "Error", "id": strconv.Itoa(status), "href": fmt.Sprint("/api/clusters_mgmt/v1/errors/", status),
		"code": fmt.Sprint("CLUSTERS-MGMT-", status), "reason": fmt.Sprintf(format, args...),
		"operation_id": fmt.Sprint(time.Now().UnixNano()),
	}}
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body)
	}
}

func (s *Server) api(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.authorized(r) {
			failure(http.StatusUnauthorized, "the bearer token is missing, unknown or expired").write(w)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		c := s.lock(r.PathValue("cluster"))
		defer c.mu.Unlock()
		var out reply
		switch err := s.advance(c); {
		case err != nil:
			out = failure(http.StatusInternalServerError, "%v", err)
		case len(body) > 0 && r.Header.Get("Content-Type") != "application/json":
			out = failure(http.StatusUnsupportedMediaType, "the body must be application/json")
		case c.controls.Refuse != "" && bytes.Contains(body, []byte(c.controls.Refuse)):
			out = failure(http.StatusBadRequest, "%s is not allowed", c.controls.Refuse)
		default:
			out = handle(request{r, c, body})
		}
		// A sandbox may be polled for days.
		const kept = 5000
		call := Call{r.Method, strings.TrimPrefix(r.URL.Path, clustersPath+c.id+"/"), string(body), out.status}
		c.calls = append(c.calls[max(len(c.calls)-kept, 0):], call)
		out.write(w)
	}
}

func withPool(handle func(request, *Pool) reply) handler {
	return func(r request) reply {
		pool := r.cluster.pools[r.PathValue("pool")]
		if pool == nil {
			return failure(http.StatusNotFound, "node pool %s does not exist", r.PathValue("pool"))
		}
		return handle(r, pool)
	}
}

func decode(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func page[T any](r request, limit int, items []T) reply {
	number, size := 1, 100
	for name, into := range map[string]*int{"page": &number, "size": &size} {
		if text := r.URL.Query().Get(name); text != "" {
			var err error
			if *into, err = strconv.Atoi(text); err != nil || *into < 1 {
				return failure(http.StatusBadRequest, "%s must be a number from 1", name)
			}
		}
	}
	if limit > 0 {
		size = min(size, limit)
	}
	part := slices.Clone(items[min((number-1)*size, len(items)):min(number*size, len(items))])
	return reply{http.StatusOK, map[string]any{"items": part, "page": number, "size": len(part), "total": len(items)}}
}
