package plan

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/ytclient"
	"quintet.dev/shared/condition"
)

// Call is work over HTTP. It is safe to repeat, and is repeated until it succeeds.
type Call struct {
	// Name is unique in a plan. Digest stands for the inputs: an outcome counts only for the same.
	Name, Digest string
	Run          func(context.Context, *ytclient.Client) ([]metav1.Condition, error)
	// read takes the place of Run in a call whose answer is no condition.
	read func(context.Context, *ytclient.Client, *Findings) error
}

// Make makes the call once.
func (c Call) Make(ctx context.Context, client *ytclient.Client) Outcome {
	outcome := Outcome{Digest: c.Digest, Ended: true}
	if c.read != nil {
		outcome.Err = c.read(ctx, client, &outcome.Findings)
	} else {
		outcome.Conditions, outcome.Err = c.Run(ctx, client)
	}
	return outcome
}

// Findings are what the calls of an update read.
type Findings struct {
	SafeMode bool
	Cells    cypress.SavedCells
	// Names are those of nodes or bundles.
	Names []string
}

// Outcome is how a [Call] last ended, if it has.
type Outcome struct {
	Digest     string
	Ended      bool
	Err        error
	Conditions []metav1.Condition
	Findings   Findings
}

// offline reports whether the cluster is one that may have no master to talk to.
func (p *planner) offline() bool {
	spec := &p.cluster.Spec
	return spec.EphemeralCluster && ptr.Deref(spec.PrimaryMasters.MinReadyInstanceCount, 1) == 0
}

// silent reports whether there is nobody to call, so that an update does without.
func (p *planner) silent() bool { return p.offline() || p.proxiesDown() }

// call asks for a call on a component's behalf, and tells how it stands.
func (p *planner) call(caller layout.Group, what string, call Call) (Outcome, verdict) {
	needs := []string{string(ytv1.ComponentHTTPProxy)}
	if caller.Kind.Type != ytv1.ComponentYtsaurusClient {
		needs = append(needs, string(ytv1.ComponentYtsaurusClient))
	}
	if v, waits := p.awaited(needs...); waits {
		return Outcome{}, v
	}
	return p.ask(what, call)
}

// ask is like call, but waits for no component.
func (p *planner) ask(what string, call Call) (Outcome, verdict) {
	p.Token = string(p.token(p.operatorSecret()))
	p.Calls = append(p.Calls, call)
	switch outcome := p.seen.Outcomes[call.Name]; {
	case outcome.Digest != call.Digest:
		// A stale cache would have it done twice, or with inputs that were taken back.
		p.Risky = true
	case outcome.Ended && outcome.Err != nil:
		return outcome, pending("%s: %v", what, outcome.Err)
	case outcome.Ended:
		return outcome, done
	}
	return Outcome{}, pending("%s is under way", what).asRoutine()
}

func (p *planner) bundleHealth(part component.Component) verdict {
	if p.offline() {
		return done
	}
	_, v := p.call(part.Group, "the wait for tablet cell bundle "+cypress.SysBundle, Call{
		Name: bundleCheck + part.Title(), Digest: cypress.SysBundle,
		Run: func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
			health, err := cypress.BundleHealth(ctx, client, cypress.SysBundle)
			if err == nil && health != cypress.Good {
				err = fmt.Errorf("its health is %s; it needs tablet nodes, and data nodes with the medium that spec.bootstrap gives it", health)
			}
			return nil, err
		},
	})
	return v
}

// setup has a set-up done, unless its condition says that it was, with the same inputs.
// Work that another operator did has no digest, and is trusted.
func (p *planner) setup(part component.Component, setup component.Setup, step *Step) verdict {
	var token []byte
	if setup.Secret != "" {
		if token = p.token(setup.Secret); len(token) == 0 {
			return pending("Secret %s is being written", setup.Secret)
		}
	}
	return p.setupWith(part, setup, string(token), "", step)
}

func (p *planner) setupWith(part component.Component, setup component.Setup, token, password string, step *Step) verdict {
	if p.offline() {
		return done
	}
	digest := p.digest(setup.Calls.Digest(), token, password)
	stored, was := condition.Get(p.owner, setup.Condition), p.storedDigest(setup.Condition)
	if token == Sealed && was != "" {
		digest = was
	}
	finished := condition.True(setup.Condition, "Done", "it is done")
	switch {
	case len(setup.Calls) == 0:
		p.digests[setup.Condition] = digest
		step.Forget = append(step.Forget, setup.Condition)
		return done
	case stored != nil && stored.Status == metav1.ConditionTrue && (was == "" || was == digest):
		p.digests[setup.Condition] = digest
		return done
	case stored == nil && setup.Inherited && !p.initializing() && (was == "" || was == digest):
		p.digests[setup.Condition] = digest
		step.Conditions = append(step.Conditions, finished)
		return done
	}

	v, waits := p.unmet(part, setup)
	if !waits {
		_, v = p.call(part.Group, "set-up "+setup.Condition, Call{
			Name: setup.Condition, Digest: digest,
			Run: func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
				return nil, setup.Calls.Apply(ctx, client, token)
			},
		})
	}
	if v.works() {
		p.digests[setup.Condition] = digest
		step.Conditions = append(step.Conditions, finished)
	} else {
		step.Conditions = append(step.Conditions, condition.False(setup.Condition, v.status, "%s", v.message))
	}
	return v
}

// digest is salted, so that it is no part of a token's own hash, which is its key in Cypress.
func (p *planner) digest(inputs ...string) string {
	return component.Hash(p.cluster.UID, inputs)[:16]
}

// upkeep is the operator's own work on a cluster. No component waits for it, since the
// checks pass only once all of them work.
func (p *planner) upkeep() verdict {
	client := component.Component{Group: component.Client(p.cluster)}
	var titles []string
	for _, part := range p.components {
		titles = append(titles, part.Title())
	}
	_, unfinished := p.awaited(titles...)
	// A patch may be the cure for a component that is sick, so only the first waits for all.
	able := p.verdicts[client.Title()].works() && (!unfinished || !p.initializing())

	var patching, checking Step
	if p.proxiesDown() && !p.offline() {
		// The patches are recorded now, and applied once a proxy is back.
		p.patches(false, &patching)
		p.Steps = append(p.Steps, patching)
		return done
	}
	v := p.patches(able, &patching)
	if able {
		if admin := p.admin(client, &checking); v.works() {
			v = admin
		}
		if uploader := p.setup(client, component.UploaderSetup(p.cluster), &checking); v.works() {
			v = uploader
		}
		if v.works() && !unfinished {
			v = p.health(&checking)
		}
		if !v.works() {
			checking.Conditions = append(checking.Conditions, v.condition(client.Title()))
		}
	}
	p.Steps = append(p.Steps, patching, checking)
	return v
}

// admin follows a Secret of credentials that comes or changes after the first run.
func (p *planner) admin(client component.Component, step *Step) verdict {
	setup := component.Setup{Condition: "AdminCredentialsApplied", Inherited: true}
	var token, password string
	if secret := p.seen.Admin; secret != nil && len(secret.Data["login"]) > 0 {
		token, password = string(secret.Data["token"]), string(secret.Data["password"])
		setup.Calls = cypress.Admin(string(secret.Data["login"]), password)
	}
	return p.setupWith(client, setup, token, password, step)
}

const (
	updateIsPossible = "UpdateIsPossible"
	// reasonForced, given by a person to a true updateIsPossible, stands for the checks until the spec's next edit.
	reasonForced = "Forced"
)

// healthy reports whether the checks are on record as passed for this generation of the spec, or are not made.
func (p *planner) healthy() bool {
	stored := condition.Get(p.owner, updateIsPossible)
	return p.silent() || stored != nil && stored.Status == metav1.ConditionTrue && stored.ObservedGeneration == p.cluster.Generation
}

// health has the cluster checked until it passes, once for each generation of the spec.
func (p *planner) health(step *Step) verdict {
	if p.offline() {
		step.Conditions = append(step.Conditions, condition.True(updateIsPossible, "HealthChecks", "an ephemeral cluster that needs no ready master is not checked"))
	}
	if p.healthy() {
		return done
	}
	_, v := p.checkHealth(fmt.Sprint("generation ", p.cluster.Generation), step)
	return v
}

func (p *planner) checkHealth(digest string, step *Step) (Outcome, verdict) {
	primary := p.cluster.Primary().Spec
	cells := []cypress.MasterCell{{MinReady: int(layout.MinReady(primary, primary.InstanceCount))}}
	for _, cell := range p.cluster.LiveSecondaries() {
		cells = append(cells, cypress.MasterCell{Tag: cell.Masters.CellTag, MinReady: int(layout.MinReady(cell.Spec, cell.Spec.InstanceCount))})
	}
	check := cypress.CheckHealth
	if p.cluster.Shutdown() == ytv1.ShutdownTablets {
		check = cypress.CheckHealthWithoutTablets
	}
	outcome, v := p.ask("the health check", Call{
		Name: updateIsPossible, Digest: digest,
		Run: func(ctx context.Context, client *ytclient.Client) ([]metav1.Condition, error) {
			checks := check(ctx, client, cells)
			if sum := checks[len(checks)-1]; sum.Status != metav1.ConditionTrue {
				return checks, errors.New(sum.Message)
			}
			return checks, nil
		},
	})
	step.Conditions = append(step.Conditions, outcome.Conditions...)
	return outcome, v
}
