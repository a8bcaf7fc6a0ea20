package cypress

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/internal/ytclient"
)

// A bundle's health is one of the server's words, such as Good, or else Absent or Empty.
const (
	Good   = "good"
	Absent = "absent"
	// Empty is a bundle with no cell. A server calls that good, though it can mount no table.
	Empty = "empty"
)

// BundleHealth tells whether a bundle can serve tables.
func BundleHealth(ctx context.Context, client *ytclient.Client, name string) (string, error) {
	all, err := client.List(ctx, bundles, "health", "tablet_cell_count")
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(all, func(bundle ytclient.Item) bool { return bundle.Name == name })
	if i < 0 {
		return Absent, nil
	}
	if count, _ := yson.Field[yson.Int](all[i].Attributes, "tablet_cell_count"); count == 0 {
		return Empty, nil
	}
	return healthOf(all[i]), nil
}

func healthOf(bundle ytclient.Item) string {
	health, _ := yson.Field[yson.String](bundle.Attributes, "health")
	return cmp.Or(string(health), "unknown")
}

// MasterCell is a cell whose quorum is checked. The primary's Tag is 0.
type MasterCell struct{ Tag, MinReady int }

// check finds what is wrong, if anything. An error is not an answer.
type check struct {
	condition string
	run       func(context.Context, *ytclient.Client) (problems []string, err error)
}

// CheckHealth returns a condition for each cell and each other check, and last
// UpdateIsPossible. They have no time or generation.
func CheckHealth(ctx context.Context, client *ytclient.Client, cells []MasterCell) []metav1.Condition {
	return checkHealth(ctx, client, cells, sickBundles)
}

// CheckHealthWithoutTablets is [CheckHealth] for a cluster whose tablet nodes are stopped on purpose, so that no bundle can be healthy.
func CheckHealthWithoutTablets(ctx context.Context, client *ytclient.Client, cells []MasterCell) []metav1.Condition {
	return checkHealth(ctx, client, cells, func(context.Context, *ytclient.Client) ([]string, error) { return nil, nil })
}

func checkHealth(ctx context.Context, client *ytclient.Client, cells []MasterCell, tablets func(context.Context, *ytclient.Client) ([]string, error)) []metav1.Condition {
	var checks []check
	for _, cell := range cells {
		checks = append(checks, cell.check())
	}
	checks = append(checks,
		noChunks("LostVitalChunksCheck", "//sys/lost_vital_chunks"),
		noChunks("QuorumMissingChunksCheck", "//sys/quorum_missing_chunks"),
		check{"TabletCellBundlesHealthCheck", tablets},
	)
	// Together, so that a proxy that hangs costs one deadline and not one for each.
	conditions := make([]metav1.Condition, len(checks))
	var group sync.WaitGroup
	for i, c := range checks {
		group.Go(func() { conditions[i] = c.verdict(ctx, client) })
	}
	group.Wait()

	conditions = slices.Insert(conditions, len(cells), merge("MastersQuorumCheck", conditions[:len(cells)]))
	return append(conditions, merge("UpdateIsPossible", conditions[len(cells):]))
}

func (c check) verdict(ctx context.Context, client *ytclient.Client) metav1.Condition {
	const most = 5
	problems, err := c.run(ctx, client)
	slices.Sort(problems)
	if len(problems) > most {
		problems = append(problems[:most:most], fmt.Sprintf("and %d more", len(problems)-most))
	}
	switch {
	case len(problems) > 0:
		return metav1.Condition{Type: c.condition, Status: metav1.ConditionFalse, Reason: "Failure", Message: strings.Join(problems, "; ")}
	case err != nil:
		return metav1.Condition{Type: c.condition, Status: metav1.ConditionUnknown, Reason: "Error", Message: err.Error()}
	}
	return passed(c.condition)
}

func passed(condition string) metav1.Condition {
	return metav1.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: "OK", Message: "nothing is wrong"}
}

// merge returns the first part that is false, or else the first that is unknown, under another name.
func merge(condition string, parts []metav1.Condition) metav1.Condition {
	for _, status := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionUnknown} {
		for _, part := range parts {
			if part.Status == status {
				part.Type, part.Message = condition, part.Type+": "+part.Message
				return part
			}
		}
	}
	return passed(condition)
}

func (m MasterCell) check() check {
	title, directory := "Master", "//sys/primary_masters"
	if m.Tag != 0 {
		tag := strconv.Itoa(m.Tag)
		title, directory = title+"-"+tag, "//sys/secondary_masters/"+tag
	}
	return check{title + "-QuorumCheck", func(ctx context.Context, client *ytclient.Client) ([]string, error) {
		peers, err := client.List(ctx, directory, "maintenance")
		if err != nil {
			return nil, err
		}
		var problems []string
		states := map[yson.String]int{}
		for _, peer := range peers {
			if maintenance, _ := yson.Field[yson.Bool](peer.Attributes, "maintenance"); maintenance {
				problems = append(problems, peer.Name+" is in maintenance")
			}
			hydra, err := ytclient.GetAs[yson.Map](ctx, client, ytclient.Child(directory, peer.Name)+"/orchid/monitoring/hydra")
			if err != nil {
				return problems, err
			}
			if active, _ := yson.Field[yson.Bool](hydra, "active"); !active {
				problems = append(problems, peer.Name+" is not active")
			}
			state, _ := yson.Field[yson.String](hydra, "state")
			states[state]++
		}
		if leaders := states["leading"]; leaders != 1 {
			problems = append(problems, fmt.Sprintf("%d masters lead, and one must", leaders))
		}
		if ready := states["leading"] + states["following"]; ready < m.MinReady {
			problems = append(problems, fmt.Sprintf("%d masters lead or follow, and %d must", ready, m.MinReady))
		}
		return problems, nil
	}}
}

func noChunks(condition, path string) check {
	return check{condition, func(ctx context.Context, client *ytclient.Client) ([]string, error) {
		count, err := ytclient.GetAs[yson.Int](ctx, client, path+"/@count")
		if err != nil || count == 0 {
			return nil, err
		}
		return []string{fmt.Sprintf("%s lists %d chunks", path, count)}, nil
	}}
}

func sickBundles(ctx context.Context, client *ytclient.Client) ([]string, error) {
	all, err := client.List(ctx, bundles, "health")
	var problems []string
	for _, bundle := range all {
		if health := healthOf(bundle); health != Good {
			problems = append(problems, fmt.Sprintf("bundle %s is %s", bundle.Name, health))
		}
	}
	return problems, err
}
