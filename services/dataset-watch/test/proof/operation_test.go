package proof

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/test/kit/proof"
)

var operationKinds = []string{"DataLoad", "DataProcess", "DataMigrate", "DataBackup"}

// operationScenario chains the four kinds, each on the node of the one before, which is the run's own.
func operationScenario() proof.Scenario {
	operation := func(kind, name, spec string) string {
		return fmt.Sprintf(`{apiVersion: data.fluid.io/v1alpha1, kind: %s, metadata: {name: %s, namespace: "${RUN}"}, spec: {%s}}`, kind, name, spec)
	}
	after := func(kind, name string) string {
		return fmt.Sprintf("runAfter: {kind: %s, name: %s, affinityStrategy: {policy: Require}}, ", kind, name)
	}
	const ownNode = `nodeSelector: {kubernetes.io/hostname: "${RUN}"}, `
	operations := stream(
		operation("DataLoad", "warm", ownNode+"dataset: {name: photos}"),
		operation("DataProcess", "index", after("DataLoad", "warm")+"dataset: {name: photos, mountPath: /d}, processor: {script: {image: shell, source: ls}}"),
		operation("DataMigrate", "export", after("DataProcess", "index")+`block: true, from: {dataset: {name: photos, namespace: ""}}, to: {externalStorage: {uri: "s3://copy"}}`),
		operation("DataBackup", "saved", after("DataMigrate", "export")+`dataset: photos, backupPath: "local:///data/backups"`),
		operation("DataLoad", "leap", ownNode+`dataset: {name: photos}, policy: Cron, schedule: "0 0 29 2 *"`),
	)
	return proof.Scenario{
		Name: "operations", Spacing: 3,
		Steps: []proof.Step{
			proof.Apply(stream(namespace, secret, `{apiVersion: v1, kind: Node, metadata: {name: "${RUN}", labels: {kubernetes.io/hostname: "${RUN}"}}}`,
				profile("v1"), dataset(`{name: a, mountPoint: "s3://a"}`), runtime(false)), `^Dataset .* status.phase=Bound`).Given(),
			proof.Apply(operations, `^DataBackup .* status.phase=Complete`, `^DataBackup .*BackupLocationNodeName=${RUN}`, `^CronJob `,
				`^Dataset .* status.phase=Bound`, `!operationRef`),
			proof.Delete(operations, `!^(DataLoad|DataProcess|DataMigrate|DataBackup|Job|CronJob|Pod) `, `!processor-scripts`, `!operationRef`, `^Dataset `),
		},
		Invariants: []func(context.Context, *proof.Run) error{entryCoversJob},
		// What a finished operation made is a record of it, and is never written again.
		Kept:          []string{`^Job \S+ (spec\.backoffLimit|deleted)$`, `^ConfigMap \S+-processor-scripts `},
		Consequential: []string{`^Job \S+ spec\.template\.`},
	}
}

// entryCoversJob holds when no Job runs unless the Dataset lists its operation.
func entryCoversJob(ctx context.Context, r *proof.Run) error {
	running := func(job *batchv1.Job) bool { return job.Status.CompletionTime == nil }
	var jobs batchv1.JobList
	if err := r.Client.List(ctx, &jobs, client.InNamespace(r.Prefix)); err != nil {
		return err
	}
	live, err := getFluid(ctx, r, "Dataset")
	if err != nil || live.GetUID() == "" {
		return err
	}
	for _, job := range jobs.Items {
		if !running(&job) || len(job.OwnerReferences) == 0 {
			continue
		}
		by := job.OwnerReferences[0]
		names, _, _ := unstructured.NestedString(live.Object, "status", "operationRef", by.Kind)
		if slices.Contains(strings.Split(names, ","), by.Name) {
			continue
		}
		// It may have ended, or gone, between the reads.
		var again batchv1.Job
		if err := r.Client.Get(ctx, client.ObjectKeyFromObject(&job), &again); client.IgnoreNotFound(err) != nil {
			return err
		}
		if again.UID == job.UID && running(&again) {
			return fmt.Errorf("the Job %s runs, and the Dataset does not list %s %s", job.Name, by.Kind, by.Name)
		}
	}
	return nil
}

func TestOperationFields(t *testing.T) {
	datasets := []client.Object{
		parse(t, &fluid.Dataset{}, manifest("Dataset", `{accessModes: [ReadWriteMany], mounts: [{name: a, mountPoint: "s3://a"}]}`)),
	}
	const (
		own      = "{dataset: {name: a, namespace: ns}}"
		external = `{externalStorage: {uri: "s3://b", encryptOptions: [{name: alluxio.underfs.s3.endpoint, valueFrom: {secretKeyRef: {name: keys, key: id}}}]}}`
		mounted  = "dataset: {name: a, mountPath: /d}"
	)
	checkFields[*fluid.DataLoad](t, "DataLoad", "dataloads", datasets, "{dataset: {name: a}}")
	checkFields[*fluid.DataProcess](t, "DataProcess", "dataprocesses", datasets,
		"{"+mounted+", processor: {script: {image: shell, source: ls}}}", "{"+mounted+", processor: {job: {podSpec: {containers: [{name: a}]}}}}")
	checkFields[*fluid.DataMigrate](t, "DataMigrate", "datamigrates", datasets, "{from: "+own+", to: "+external+"}", "{from: "+external+", to: "+own+"}")
	checkFields[*fluid.DataBackup](t, "DataBackup", "databackups", datasets, `{dataset: a, backupPath: "pvc://backups"}`)
}
