package proof

import (
	"context"
	"fmt"

	"quintet.dev/test/kit/proof"
)

func cacheSet(image string) string {
	return fmt.Sprintf(`---
apiVersion: apps.openyurt.io/v1beta1
kind: YurtAppSet
metadata: {name: cache, namespace: "${RUN}"}
spec:
  revisionHistoryLimit: 1
  pools: ["${RUN}-leeds"]
  workload:
    workloadTweaks:
    - nodepoolSelector: {}
      tweaks: {containerImages: [{name: main, targetImage: %q}]}
    workloadTemplate:
      deploymentTemplate:
        spec:
          selector: {matchLabels: {app: cache}}
          template:
            metadata: {labels: {app: cache}}
            spec: {containers: [{name: main, image: example.com/cache:0}]}
`, image)
}

func cacheOverrider(mode string) string {
	return fmt.Sprintf(`---
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppOverrider
metadata: {name: cache, namespace: "${RUN}"}
subject: {kind: YurtAppSet, name: cache}
entries:
- pools: ["*"]
  patches: [{operation: add, path: /spec/template/spec/containers/0/args, value: [%q, "{{nodepool}}"]}]
`, mode)
}

func setScenarios() []proof.Scenario {
	leeds := node("leeds") + nodePool("leeds", "", "")
	return []proof.Scenario{{
		Name: "caches",
		Steps: []proof.Step{
			proof.Apply(namespace+nodePool("leeds", "", "")+node("leeds")+cacheOverrider("cold")+cacheSet("example.com/cache:1"),
				`^Deployment .*image=example.com/cache:1`, `^Deployment .*args\[0\]=cold`, `^Deployment .*args\[1\]=${RUN}-leeds`,
				`^YurtAppSet .* status.readyWorkloads=1`),
			proof.Apply(cacheSet("example.com/cache:2"), `^Deployment .*image=example.com/cache:2`, `!example.com/cache:1`),
			proof.Apply(cacheOverrider("warm"), `^Deployment .*args\[0\]=warm`),
			proof.Delete(cacheSet("")+cacheOverrider("")+leeds, `!^(Deployment|ControllerRevision|Node|NodePool) `),
		},
		Invariants: []func(context.Context, *proof.Run) error{onePinnedWorkloadPerPool, alwaysOverridden},
		// A revision's number counts the templates before it, and AppUpdated comes with the first update.
		History: []string{`^ControllerRevision \S+ revision=`, `^YurtAppSet .*AppUpdated`},
		Kept:    []string{`^Deployment \S+ spec.replicas$`, `^ControllerRevision \S+ revision$`},
	}}
}

// alwaysOverridden holds because the overrider is made before its set. Pods must not
// start once without it and then again with it.
func alwaysOverridden(ctx context.Context, r *proof.Run) error {
	all, err := deployments(ctx, r)
	for _, d := range all {
		if len(d.Spec.Template.Spec.Containers[0].Args) == 0 && d.Generation == 1 {
			return fmt.Errorf("%s was made without its overrider", d.Name)
		}
	}
	return err
}
