package standin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// Job is one run of an init job, with what its script would know.
type Job struct {
	// Name is the Job's, STEM-init-job-NAME.
	Name, Reason string
	// Token is the one that it registers or logs in with, and SecondToken that of its second user.
	Token, SecondToken string
	// Login and Password are the administrator's, in the masters' job.
	Login, Password string
	Facts           Facts
}

// Facts are what scripts are told of their cluster.
type Facts struct {
	Name                        string
	Connection, CellDescriptors yson.Value
	Media, YQLAgents            []string
	SecondaryTags               []int
	Uploader, DQ                bool
	Strawberry                  string
}

// ErrWaiting is for a job that hangs until more of its cluster runs.
var ErrWaiting = errors.New("waiting")

// Play gives a job its effects. An error other than [ErrWaiting] is the job's failure.
func (c *Cluster) Play(job Job) error { return c.play(&run{Job: job}) }

// Recall gives the effects of a job that finished out of the stand-in's sight.
func (c *Cluster) Recall(job Job) error { return c.play(&run{Job: job, past: true}) }

// Provisioned reports whether the masters' first run has ended.
func (c *Cluster) Provisioned() bool {
	defer c.lock()()
	return text(c.at("sys").attributes, "cluster_name") != ""
}

func (c *Cluster) play(r *run) error {
	stem, name, _ := strings.Cut(r.Name, "-init-job-")
	for _, release := range []string{"yt-chyt", "yt-spyt"} {
		// A release's stem ends in its own name, which may be anything.
		if strings.HasPrefix(stem, release) {
			stem, name = release, r.Name[strings.LastIndex(r.Name, "-init-job-")+len("-init-job-"):]
		}
	}
	effect, ok := effects[stem+" "+name]
	if stem == "yt-master" {
		effect, ok = masterEffects[r.Reason]
	}
	if !ok {
		return fmt.Errorf("the stand-in knows no job %s with the reason %q", r.Name, r.Reason)
	}
	defer c.lock()()
	if !r.past {
		if !c.pods.Quorum || c.has(NoQuorum) {
			return fmt.Errorf("%w for the masters", ErrWaiting)
		}
		if c.dawdles(r.Name + " " + r.Reason) {
			return fmt.Errorf("%w, since the cluster is slow", ErrWaiting)
		}
	}
	r.c, r.stem = c, stem
	effect(r)
	c.keep(c)
	return r.err
}

// run is a job under way. As in a script, nothing happens after the first error.
type run struct {
	Job
	c    *Cluster
	stem string
	past bool
	err  error
}

// write makes a mutation as root does.
func (r *run) write(path string, mutate func(steps) error) {
	parsed, err := parsePath(path)
	if r.err = cmp.Or(r.err, err, notReadOnly(r.c, call{})); r.err == nil {
		r.err = mutate(parsed)
	}
}

func (r *run) get(path string) yson.Value { return r.c.read(path) }

func (r *run) set(path string, v yson.Value) {
	r.write(path, func(parsed steps) error {
		if v == nil {
			return fmt.Errorf("there is no value for %s", path)
		}
		return r.c.set(parsed, v, true)
	})
}

func (r *run) setIfAbsent(path string, v yson.Value) {
	if r.get(path) == nil {
		r.set(path, v)
	}
}

func (r *run) node(kind, path string) {
	r.write(path, func(parsed steps) error {
		_, err := r.c.createNode(kind, parsed, nil, true, true)
		return err
	})
}

func (r *run) object(kind, name string, attributes yson.Dict) {
	r.write("/", func(steps) error {
		_, err := r.c.createObject(kind, attributes.Map().With("name", yson.String(name)), true)
		return err
	})
}

func (r *run) user(name, token string) {
	if token == "" {
		r.err = cmp.Or(r.err, fmt.Errorf("the Secret of %s has no token", name))
	}
	r.object("user", name, nil)
	r.token(name, token)
}

func (r *run) token(user, token string) {
	path := "//sys/cypress_tokens/" + hash(token)
	r.node(mapNode, path)
	r.set(path+"/@user", yson.String(user))
}

func (r *run) promote(name string) {
	if !r.c.superuser(name) {
		r.write("/", func(steps) error { return r.c.addMember("superusers", name) })
	}
}

func (r *run) superuser(name string) {
	r.user(name, r.Token)
	r.promote(name)
}

// grant adds an ACL entry, unless one names the user.
func (r *run) grant(path, user string, permissions ...string) {
	acl, _ := r.get(path + "/@acl").(yson.List)
	for _, item := range acl {
		if entry, _ := item.(yson.Map); listed(entry, "subjects", user) {
			return
		}
	}
	r.set(path+"/@acl/end", yson.Dict{"action": yson.String("allow"), "subjects": yson.Strings(user), "permissions": yson.Strings(permissions...)}.Map())
}

// logIn is for a job that goes through the HTTP proxy with its token.
func (r *run) logIn() {
	switch {
	case r.past || r.err != nil:
	case !r.c.pods.Proxy:
		r.err = fmt.Errorf("%w for an HTTP proxy", ErrWaiting)
	case r.c.userOf(r.Token) == "":
		r.err = refuse(ytclient.CodeUnauthenticated, "The job's token is missing in Cypress")
	}
}

// migrate is for a job that makes dynamic tables in a directory.
func (r *run) migrate(directory string) {
	if r.logIn(); !r.past && r.err == nil {
		r.c.judge.migration(r.Name)
		r.err = r.c.serves("sys")
	}
	r.node(mapNode, directory)
	r.set(directory+"/@version", yson.Int(1))
	r.migrated()
}
