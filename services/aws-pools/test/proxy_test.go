package test

import (
	"net/http/httputil"
	"net/url"
	"slices"

	"quintet.dev/services/aws-pools/test/front"
)

// awsCall is one request that the service made.
type awsCall = front.Call

// proxy records the service's AWS calls, and gives them faults on request.
type proxy struct{ *front.Recorder }

func newProxy(target string) *proxy {
	return &proxy{front.NewRecorder(httputil.NewSingleHostReverseProxy(must(url.Parse(target))))}
}

// fail ends earlier faults, and refuses an action from now on, unless it is empty.
func (p *proxy) fail(action, code string) {
	p.Heal()
	p.Fail(action, code)
}

// loseReply is fail with an action that takes effect all the same.
func (p *proxy) loseReply(action string) {
	p.Heal()
	p.LoseReply(action)
}

// mark is a point in the record.
type mark int

func (p *proxy) mark() mark { return mark(len(p.Calls(0))) }

func (m mark) all() []awsCall { return calls.Calls(int(m)) }

// mutations returns the actions since the mark that change something.
func (m mark) mutations() []string {
	var actions []string
	for _, call := range m.all() {
		if call.Mutates() {
			actions = append(actions, call.Action)
		}
	}
	return actions
}

func (m mark) of(action string) []awsCall {
	return slices.DeleteFunc(m.all(), func(c awsCall) bool { return c.Action != action })
}

func (m mark) about(name string) []awsCall {
	return slices.DeleteFunc(m.all(), func(c awsCall) bool { return !c.Mentions(name) })
}

// polls returns the reads since the mark that name a group, alone or among others.
func (m mark) polls(group string) []awsCall {
	return slices.DeleteFunc(m.of("DescribeAutoScalingGroups"), func(c awsCall) bool {
		for _, values := range c.Form {
			if slices.Contains(values, group) {
				return false
			}
		}
		return true
	})
}
