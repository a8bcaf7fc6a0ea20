package admission

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/observe"
	"quintet.dev/services/dataset-watch/internal/plan"
	"quintet.dev/shared/condition"
)

// costTimeout leaves time to answer before the API server gives up on the webhook.
const costTimeout = 5 * time.Second

type costs struct {
	observer *observe.Observer
	settings plan.Settings
}

// ofPair says what a runtime will not do of its Dataset, if the object is either. They may come in any order.
func (c *costs) ofPair(ctx context.Context, object client.Object) []string {
	in, prefix := observe.Inputs{Key: client.ObjectKeyFromObject(object)}, ""
	switch object := object.(type) {
	case *fluid.Dataset:
		in.Dataset = object
	case *fluid.ThinRuntime:
		in.Runtime, prefix = object, "in its Dataset, "
	default:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, costTimeout/2)
	defer cancel()
	in, err := c.observer.Complete(ctx, in)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read a Dataset and its runtime")
		return []string{"the mounts were not checked; the Dataset's Ready condition will show any fault"}
	}
	var warnings []string
	if in.Dataset != nil {
		for _, warning := range plan.DatasetWarnings(in.Dataset, in.Runtime, c.settings) {
			warnings = append(warnings, prefix+warning)
		}
	}
	return warnings
}

// of says what storing an edited object would do to the runtimes that it feeds.
func (c *costs) of(ctx context.Context, object client.Object) []string {
	ctx, cancel := context.WithTimeout(ctx, costTimeout)
	defer cancel()
	warnings, err := c.add(ctx, object)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot work out what an edit costs")
		return []string{"what this edit restarts was not checked; the service's log says why"}
	}
	return warnings
}

func (c *costs) add(ctx context.Context, object client.Object) ([]string, error) {
	affected, err := c.affected(ctx, object)
	if err != nil {
		return nil, err
	}
	var total plan.Cost
	var broken []string
	var cause error
	for _, in := range affected {
		_, before, _, err := c.plan(ctx, observe.Inputs{Key: in.Key})
		if err != nil {
			return nil, err
		}
		seen, after, problem, err := c.plan(ctx, in)
		switch {
		case err != nil:
			return nil, err
		case after != nil:
			total.Add(seen, before, after)
		case before != nil:
			broken, cause = append(broken, in.Key.String()), problem
		}
	}
	warnings := total.Warnings()
	if cause != nil {
		warnings = append(warnings, fmt.Sprintf("stops updates to the runtime of %s: %v", condition.Names(broken), cause))
	}
	return warnings, nil
}

// affected returns, for each runtime that an object feeds, inputs that hold just that object.
func (c *costs) affected(ctx context.Context, object client.Object) ([]observe.Inputs, error) {
	key := client.ObjectKeyFromObject(object)
	switch object := object.(type) {
	case *fluid.Dataset:
		return []observe.Inputs{{Key: key, Dataset: object}}, nil
	case *fluid.ThinRuntime:
		return []observe.Inputs{{Key: key, Runtime: object}}, nil
	case *fluid.ThinRuntimeProfile:
		var runtimes fluid.ThinRuntimeList
		err := c.observer.Cache.List(ctx, &runtimes, client.MatchingFields{observe.IndexProfile: object.Name})
		var all []observe.Inputs
		for _, runtime := range runtimes.Items {
			all = append(all, observe.Inputs{Key: client.ObjectKeyFromObject(&runtime), Profile: object})
		}
		return all, err
	}
	return nil, nil
}

// plan returns no plan if there is no runtime, or the inputs have a problem.
func (c *costs) plan(ctx context.Context, in observe.Inputs) (seen *plan.Observed, next *plan.Plan, problem, err error) {
	if in, err = c.observer.Complete(ctx, in); err != nil || in.Runtime == nil {
		return nil, nil, nil, err
	}
	if seen, err = c.observer.Observe(ctx, in); err != nil {
		return nil, nil, nil, err
	}
	next, problem = plan.Runtime(seen, c.settings)
	return seen, next, problem, nil
}
