package proof

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

// firstRevision is the name of till's revision with the image example.com/till:1.
const firstRevision = "till-c8cc85d6d"

// staged is till with a cap of one pool in flight, and with room to roll back.
func staged(tag, annotations string) string {
	return strings.NewReplacer(
		"name: till,", `name: till, annotations: {quintet.dev/rollout-max-in-flight: "1", `+annotations+"},",
		"revisionHistoryLimit: 1", "revisionHistoryLimit: 10",
	).Replace(till(chain, "example.com/till:"+tag))
}

func rolloutScenarios() []proof.Scenario {
	sites := nodePool("bath", chain, "") + node("bath") + nodePool("hull", chain, "") + node("hull")
	return []proof.Scenario{{
		Name: "rollout",
		Steps: []proof.Step{
			proof.Apply(namespace+sites+staged("1", ""), `^ControllerRevision \S+/`+firstRevision+` `, `\[Progressing\].message=2 done$`),
			proof.Apply(staged("2", ""), `!^Deployment .*till:1`, `^Deployment .*-bath-.*"finished"`, `^Deployment .*-hull-.*"finished"`),
			proof.Apply(staged(kit.MissingTag, "quintet.dev/rollout-timeout: 1s"),
				`\[Ready\].reason=RolloutHalted`, `^Deployment .*-bath-.*till:`+kit.MissingTag, `^Deployment .*-hull-.*till:2`).Midway(),
			// This goes back two revisions, so that both pools need a slot.
			proof.Apply(staged(kit.MissingTag, "quintet.dev/rollback-to: "+firstRevision),
				`\[Ready\].status=True`, `^Deployment .*-bath-.*till:1`, `^Deployment .*-hull-.*till:1`).Midway(),
			proof.Delete(till("", "")+node("bath")+nodePool("bath", "", "")+node("hull")+nodePool("hull", "", ""),
				`!^(Deployment|ControllerRevision|Node|NodePool) `),
		},
		Invariants: []func(context.Context, *proof.Run) error{atMostOnePoolInFlight, onePinnedWorkloadPerPool},
		// Only a rollout leaves stamps, and earlier revisions.
		History: []string{`quintet\.dev/rollout=`, `^ControllerRevision `},
		Kept:    []string{`^Deployment \S+ spec.replicas$`, `^ControllerRevision \S+ revision$`},
	}}
}

// atMostOnePoolInFlight goes by what runs, and not by the service's stamps: a pool is in
// flight while it has pods of another image than its Deployment's.
func atMostOnePoolInFlight(ctx context.Context, r *proof.Run) error {
	all, err := deployments(ctx, r)
	if err != nil {
		return err
	}
	var replicaSets appsv1.ReplicaSetList
	if err := r.Client.List(ctx, &replicaSets, client.InNamespace(r.Prefix)); err != nil {
		return err
	}
	var flying []string
	for _, d := range all {
		for _, rs := range replicaSets.Items {
			if metav1.IsControlledBy(&rs, &d) && rs.Status.Replicas > 0 &&
				rs.Spec.Template.Spec.Containers[0].Image != d.Spec.Template.Spec.Containers[0].Image {
				flying = append(flying, d.Name)
				break
			}
		}
	}
	if len(flying) > 1 {
		return fmt.Errorf("%v are in flight, and the cap is 1", flying)
	}
	return nil
}
