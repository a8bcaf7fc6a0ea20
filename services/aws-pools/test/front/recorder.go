package front

import (
	"cmp"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Recorder stands between one caller and AWS. It keeps a record of the calls, and on
// request refuses them, throttles them or answers them from the past.
type Recorder struct {
	next http.Handler

	mu     sync.Mutex
	log    []Call
	faults map[string]*fault
	// replies has the last reply to each read.
	replies map[string]*httptest.ResponseRecorder
}

// fault is what befalls the calls of one action.
type fault struct {
	code string
	// carryOut has a refused call take effect all the same.
	carryOut        bool
	throttled, late int
}

// NewRecorder returns a recorder that passes calls on to next.
func NewRecorder(next http.Handler) *Recorder {
	return &Recorder{next: next, faults: map[string]*fault{}, replies: map[string]*httptest.ResponseRecorder{}}
}

var throttleCodes = map[string]string{"ec2": "RequestLimitExceeded", "s3": "SlowDown", "eks": "TooManyRequestsException", "ssm": "ThrottlingException"}

func (r *Recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	call, err := read(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	key := call.AccessKey + " " + call.Region + " " + request.Method + " " + request.URL.String() + " " + call.Body
	now, reply := r.admit(call, key)
	if now.code != "" {
		if now.carryOut {
			r.next.ServeHTTP(httptest.NewRecorder(), request)
		}
		(&refusal{now.code, "refused by the test"}).write(w, call.Service)
		return
	}
	if reply == nil {
		reply = httptest.NewRecorder()
		r.next.ServeHTTP(reply, request)
		if !call.Mutates() {
			r.mu.Lock()
			r.replies[key] = reply
			r.mu.Unlock()
		}
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes())
}

// admit records a call, and returns its fault, or the old reply that it is to get.
func (r *Recorder) admit(call Call, key string) (fault, *httptest.ResponseRecorder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, call)
	switch f := r.faults[call.Action]; {
	case f == nil:
	case f.throttled > 0:
		f.throttled--
		return fault{code: cmp.Or(throttleCodes[call.Service], "Throttling")}, nil
	case f.late > 0 && r.replies[key] != nil:
		f.late--
		return fault{}, r.replies[key]
	default:
		return *f, nil
	}
	return fault{}, nil
}

func (r *Recorder) set(action string, f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[action] = &f
}

// Fail refuses an action with that error code from now on.
func (r *Recorder) Fail(action, code string) { r.set(action, fault{code: code}) }

// LoseReply lets an action happen from now on, and tells the caller that it failed.
func (r *Recorder) LoseReply(action string) { r.set(action, fault{code: "ReplyLost", carryOut: true}) }

// Throttle refuses the next n calls of an action, as its service does when asked too often.
func (r *Recorder) Throttle(action string, n int) { r.set(action, fault{throttled: n}) }

// Lag has the next n reads that repeat an earlier one get that one's reply.
func (r *Recorder) Lag(action string, n int) { r.set(action, fault{late: n}) }

// Heal ends all faults.
func (r *Recorder) Heal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.faults)
}

// Calls returns the record, less its first skip calls.
func (r *Recorder) Calls(skip int) []Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.log[skip:])
}

// Actions returns what an IAM policy would have to allow for the recorded calls, sorted.
func (r *Recorder) Actions() []string {
	actions := map[string]bool{}
	for _, call := range r.Calls(0) {
		actions[call.Service+":"+call.Action] = true
	}
	return slices.Sorted(maps.Keys(actions))
}
