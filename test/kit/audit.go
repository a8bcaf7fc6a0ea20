package kit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// auditPolicy records every write but nodes' heartbeats, and the services' reads.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, userGroups: ["system:serviceaccounts:` + Namespace + `"]}
- {level: None, namespaces: [kube-node-lease]}
- {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
- {level: None}
`

func (s *Sandbox) auditLog() string { return filepath.Join(s.Dir, "logs", "audit.log") }

// Request is one request to the API server.
type Request struct {
	Verb                                   string
	Resource, Subresource, Namespace, Name string
	// Code is the reply's HTTP status.
	Code int
	// Denied is set if the request was refused for lack of a right.
	Denied bool
	// DryRun is set for a write that stores nothing.
	DryRun bool
}

// passing matches the replies of status 403 that no right would change. The API server's
// check of owner references learns of a new kind up to 30 seconds after its CRD is made.
var passing = regexp.MustCompile(`cannot find RESTMapping|because it is being terminated`)

func (r Request) String() string {
	return fmt.Sprintf("%s %s (%d)", r.Verb, path.Join(r.Namespace, r.Resource, r.Name, r.Subresource), r.Code)
}

// Requests returns what a service has asked of the API server since a time.
func (s *Sandbox) Requests(service string, since time.Time) ([]Request, error) {
	file, err := os.Open(s.auditLog())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var requests []Request
	for decoder := json.NewDecoder(file); ; {
		var event struct {
			Verb, RequestURI         string
			User                     struct{ Username string }
			ObjectRef                Request
			ResponseStatus           metav1.Status
			RequestReceivedTimestamp time.Time
		}
		// The last line may be half written.
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return requests, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading %s: %w", s.auditLog(), err)
		}
		if event.User.Username == "system:serviceaccount:"+Namespace+":quintet-"+service && !event.RequestReceivedTimestamp.Before(since) {
			request := event.ObjectRef
			request.Verb, request.Code = event.Verb, int(event.ResponseStatus.Code)
			request.Denied = request.Code == http.StatusForbidden && !passing.MatchString(event.ResponseStatus.Message)
			request.DryRun = strings.Contains(event.RequestURI, "dryRun=")
			requests = append(requests, request)
		}
	}
}

// Writes returns a service's writes since a time, failed ones too. It leaves out those of
// leader election: the lease, and the core event that announces a new leader.
func (s *Sandbox) Writes(service string, since time.Time) ([]Request, error) {
	requests, err := s.Requests(service, since)
	return slices.DeleteFunc(requests, func(r Request) bool {
		election := r.Namespace == Namespace && (r.Resource == "leases" || r.Resource == "events")
		return election || slices.Contains([]string{"get", "list", "watch"}, r.Verb)
	}), err
}
