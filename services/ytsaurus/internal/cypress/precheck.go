package cypress

import (
	"context"
	"fmt"
	"slices"
	"strings"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

type preCheck func(ctx context.Context, client *ytclient.Client, instances int) error

var preChecks = map[ytv1.ComponentType]preCheck{
	ytv1.ComponentDataNode:        chunksAreSafe,
	ytv1.ComponentScheduler:       schedulerIsCalm,
	ytv1.ComponentControllerAgent: registered("//sys/controller_agents/instances", agentIsConnected, "maintenance"),
	ytv1.ComponentDiscovery:       registered("//sys/discovery_servers", orchidAnswers),
	ytv1.ComponentMasterCache:     registered("//sys/master_caches", nil),
	ytv1.ComponentQueryTracker:    registered("//sys/query_tracker/instances", nil),
	ytv1.ComponentQueueAgent:      registered("//sys/queue_agents/instances", nil),
	ytv1.ComponentYQLAgent:        registered("//sys/yql_agent/instances", nil),
}

// HasPreCheck reports whether [PreCheck] looks at anything for a type.
func HasPreCheck(kind ytv1.ComponentType) bool { return preChecks[kind] != nil }

// PreCheck returns why a group with that many instances should not lose a pod now, or nil.
func PreCheck(ctx context.Context, client *ytclient.Client, kind ytv1.ComponentType, instances int) error {
	if run := preChecks[kind]; run != nil {
		return run(ctx, client, instances)
	}
	return nil
}

func chunksAreSafe(ctx context.Context, client *ytclient.Client, _ int) error {
	for _, trouble := range []string{"lost_vital", "parity_missing", "data_missing", "unsafely_placed", "quorum_missing"} {
		path := "//sys/" + trouble + "_chunks"
		count, err := ytclient.GetAs[yson.Int](ctx, client, path+"/@count")
		if err != nil {
			return err
		}
		if count > 0 {
			// Without the count, which changes at each look while chunks are repaired.
			return fmt.Errorf("%s is not empty", path)
		}
	}
	return nil
}

func schedulerIsCalm(ctx context.Context, client *ytclient.Client, _ int) error {
	const scheduler = "//sys/scheduler"
	alerts, err := ytclient.GetAs[yson.List](ctx, client, scheduler+"/@alerts")
	if err != nil {
		return err
	}
	if len(alerts) > 0 {
		return fmt.Errorf("the scheduler has alerts; see %s/@alerts", scheduler)
	}
	return orchidAnswers(ctx, client, scheduler, ytclient.Item{})
}

type instanceCheck func(ctx context.Context, client *ytclient.Client, path string, instance ytclient.Item) error

// registered allows more entries than instances: a server that was scaled away may leave its own behind.
func registered(directory string, each instanceCheck, attributes ...string) preCheck {
	return func(ctx context.Context, client *ytclient.Client, instances int) error {
		listed, err := client.List(ctx, directory, attributes...)
		if err != nil {
			return err
		}
		if len(listed) < instances {
			return fmt.Errorf("%s lists %d of %d instances", directory, len(listed), instances)
		}
		if each == nil {
			return nil
		}
		slices.SortFunc(listed, func(a, b ytclient.Item) int { return strings.Compare(a.Name, b.Name) })
		for _, instance := range listed {
			if err := each(ctx, client, ytclient.Child(directory, instance.Name), instance); err != nil {
				return err
			}
		}
		return nil
	}
}

// orchidAnswers lists the orchid, since to get it would fetch the server's whole state.
func orchidAnswers(ctx context.Context, client *ytclient.Client, path string, _ ytclient.Item) error {
	_, err := client.List(ctx, path+"/orchid")
	return err
}

func agentIsConnected(ctx context.Context, client *ytclient.Client, path string, agent ytclient.Item) error {
	if maintenance, _ := yson.Field[yson.Bool](agent.Attributes, "maintenance"); maintenance {
		return fmt.Errorf("controller agent %s is in maintenance", agent.Name)
	}
	connected, err := ytclient.GetAs[yson.Bool](ctx, client, path+"/orchid/controller_agent/service/connected")
	if err == nil && !connected {
		return fmt.Errorf("controller agent %s is not connected", agent.Name)
	}
	return err
}

// ExecNode is an exec node's RPC address.
type ExecNode string

func (n ExecNode) path() string { return ytclient.Child("//sys/exec_nodes", string(n)) }

func (n ExecNode) fence() string { return n.path() + "/@disable_scheduler_jobs" }

// Fenced reports whether the node is kept from taking new jobs.
func (n ExecNode) Fenced(ctx context.Context, client *ytclient.Client) (bool, error) {
	fenced, err := ytclient.GetAs[yson.Bool](ctx, client, n.fence())
	return bool(fenced), err
}

// Fence keeps the node from taking new jobs.
func (n ExecNode) Fence(ctx context.Context, client *ytclient.Client) error {
	if fenced, err := n.Fenced(ctx, client); fenced || err != nil {
		return err
	}
	return client.Set(ctx, n.fence(), yson.Bool(true))
}

// Unfence lets the node take jobs, if the cluster still knows it.
func (n ExecNode) Unfence(ctx context.Context, client *ytclient.Client) error {
	switch fenced, err := n.Fenced(ctx, client); {
	case ytclient.HasCode(err, ytclient.CodeNoSuchPath):
		return nil
	case err != nil || !fenced:
		return err
	}
	return client.Set(ctx, n.fence(), yson.Bool(false))
}

// Idle returns an error while the node runs jobs.
func (n ExecNode) Idle(ctx context.Context, client *ytclient.Client) error {
	slots, err := ytclient.GetAs[yson.Int](ctx, client, n.path()+"/@resource_usage/user_slots")
	if err == nil && slots > 0 {
		return fmt.Errorf("exec node %s still runs jobs", n)
	}
	return err
}
