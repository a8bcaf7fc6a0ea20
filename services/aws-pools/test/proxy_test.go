package test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// awsCall is one request that the service made.
type awsCall struct {
	Action, AccessKey string
	Form              url.Values
}

func (c awsCall) mutates() bool {
	return !strings.HasPrefix(c.Action, "Describe") && !strings.HasPrefix(c.Action, "Get") && c.Action != "AssumeRole"
}

// proxy records the service's AWS calls, and refuses one action on request.
type proxy struct {
	next http.Handler

	mu            sync.Mutex
	log           []awsCall
	failing, code string
	// carryOut has a failing call take effect all the same, as when a reply is lost.
	carryOut bool
}

func newProxy(target string) *proxy {
	return &proxy{next: httputil.NewSingleHostReverseProxy(must(url.Parse(target)))}
}

var accessKey = regexp.MustCompile(`Credential=([^/]*)`)

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body))
	call := awsCall{Action: form.Get("Action"), Form: form}
	if _, action, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		call.Action = action
	}
	if key := accessKey.FindStringSubmatch(r.Header.Get("Authorization")); key != nil {
		call.AccessKey = key[1]
	}

	p.mu.Lock()
	p.log = append(p.log, call)
	id, refuse, code, carryOut := len(p.log), call.Action == p.failing, p.code, p.carryOut
	p.mu.Unlock()
	if !refuse {
		p.next.ServeHTTP(w, r)
		return
	}
	if carryOut {
		p.next.ServeHTTP(httptest.NewRecorder(), r)
	}
	w.Header().Set("X-Amzn-Requestid", fmt.Sprint(id))
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>refused by the test</Message></Error><RequestId>%d</RequestId></ErrorResponse>", code, id)
}

// fail refuses an Auto Scaling action from now on. An empty action ends that.
func (p *proxy) fail(action, code string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failing, p.code, p.carryOut = action, code, false
}

// loseReply lets an action happen, and tells the service that it failed.
func (p *proxy) loseReply(action string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failing, p.code, p.carryOut = action, "ReplyLost", true
}

// mark is a point in the record.
type mark int

func (p *proxy) mark() mark { return mark(len(mark(0).all())) }

func (m mark) all() []awsCall {
	calls.mu.Lock()
	defer calls.mu.Unlock()
	return slices.Clone(calls.log[m:])
}

// mutations returns the actions since the mark that change something.
func (m mark) mutations() []string {
	var actions []string
	for _, call := range m.all() {
		if call.mutates() {
			actions = append(actions, call.Action)
		}
	}
	return actions
}

func (m mark) of(action string) []awsCall {
	return slices.DeleteFunc(m.all(), func(c awsCall) bool { return c.Action != action })
}

// polls returns the reads of one group since the mark.
func (m mark) polls(group string) []awsCall {
	return slices.DeleteFunc(m.of("DescribeAutoScalingGroups"), func(c awsCall) bool { return c.Form.Get("AutoScalingGroupNames.member.1") != group })
}
