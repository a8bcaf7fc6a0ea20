package fargate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/cloud"
	"quintet.dev/services/aws-pools/internal/fargate/profile"
	"quintet.dev/shared/condition"
)

const (
	reasonQueued = "WaitingForOtherProfile"
	// turnRetry is the wait for another pass to end its calls, and busyRetry that for
	// a profile that has no object here, and so is not polled.
	turnRetry = time.Second
	busyRetry = 10 * time.Second
)

// inTurn calls change, which creates or deletes a profile, unless EKS is at work on another
// of the cluster's. EKS itself holds the state of the queue, so a restart loses nothing.
func (p *pass) inTurn(ctx context.Context, change func() error) error {
	queued := func(retry time.Duration) error {
		p.Scope.WakeAfter(retry)
		return condition.Waiting(reasonQueued, "another change to the Fargate profiles of EKS cluster %s is under way, and EKS takes one at a time", p.at.EKSCluster)
	}
	key := [...]string{p.at.Account, p.at.Region, p.at.EKSCluster}
	if _, taken := p.turns.LoadOrStore(key, true); taken {
		return queued(turnRetry)
	}
	defer p.turns.Delete(key)

	siblings, err := p.siblings(ctx)
	if err != nil {
		return err
	}
	for _, name := range siblings {
		other, err := p.AWS.FargateProfile(ctx, p.at.EKSCluster, name)
		if err != nil {
			return err
		}
		if profile.InTransition(other) {
			p.Busy()
			return condition.Waiting(reasonQueued, "EKS is %s Fargate profile %s, and takes one change at a time for a cluster", strings.ToLower(other.Status), name)
		}
	}
	if err = change(); errors.Is(err, cloud.ErrProfileBusy) {
		return queued(min(busyRetry, p.Options.PollInterval))
	}
	return err
}

// siblings returns the names of the cluster's other profiles. They come from Kubernetes,
// since the policy that clusterawsadm makes does not allow listing them in EKS.
func (p *pass) siblings(ctx context.Context) (names []string, err error) {
	var all infrav1.AWSFargateProfileList
	if err := p.Client.List(ctx, &all, client.InNamespace(p.object.Namespace)); err != nil {
		return nil, fmt.Errorf("listing the cluster's profiles: %w", err)
	}
	for i := range all.Items {
		if other := &all.Items[i]; other.Spec.ClusterName == p.object.Spec.ClusterName && other.Name != p.object.Name {
			names = append(names, profile.Name(other))
		}
	}
	slices.Sort(names)
	return names, nil
}
