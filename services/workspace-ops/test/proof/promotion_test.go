package proof

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/mirror"
	"quintet.dev/test/kit/proof"
)

// promotion takes a ConfigMap through a gate, and a Secret into an environment whose
// sync is Once. A ConfigMap gets no defaults, so its hash is known beforehand.
func promotion() proof.Scenario {
	const (
		token = `{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: "${RUN}-prod", annotations: {quintet.dev/mirror: keys}}, data: {key: b3du}}`
		apps  = `^Environment ${RUN}-prod/prod status.apps\[0\].`
	)
	flags := func(colour string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: flags, namespace: "${RUN}-dev"}, data: {colour: ` + colour + `}}`
	}
	pin := func(hash string) string {
		return fmt.Sprintf(`{apiVersion: workspace.quintet.dev/v1alpha1, kind: Environment, metadata: {name: prod, namespace: "${RUN}-prod"},
  spec: {revisions: {shared: %q}}}`, hash)
	}
	gated := bareWorkspace("[{name: dev, sync: Once}, {name: prod, sync: Promoted}]")
	red, blue := revisionOfFlags("red"), revisionOfFlags("blue")
	return proof.Scenario{
		Name: "promotion", Spacing: 3,
		Steps: []proof.Step{
			proof.Apply(stream(bareClass, gated), `^Environment ${RUN}-prod/prod .*reason=Promoted$`, `^Environment ${RUN}-dev/dev .*reason=CopiedOnce$`).Given(),
			proof.Apply(stream(flags("red"), pin(red), token),
				`^ConfigMap ${RUN}-prod/flags data.colour=red$`, apps+`current=`+red, `^Environment ${RUN}-prod/prod .*reason=Promoted$`,
				`^Secret ${RUN}-dev/token data.key=$`, `^Environment ${RUN}-dev/dev status.copiedOnce.*=Secret/token$`,
			),
			proof.Apply(flags("blue"), apps+`offered=`+blue, `^ConfigMap ${RUN}-prod/flags data.colour=red$`).Midway(),
			proof.Apply(pin(blue), `^ConfigMap ${RUN}-prod/flags data.colour=blue$`, apps+`history\[0\]=`+red),
			proof.Delete(gated, `!^(Workspace|Namespace|Environment|ConfigMap|ControllerRevision) `),
		},
		// Revisions are the record of what came before.
		History: []string{`^ControllerRevision .*/quintet-` + red + ` `, `^ControllerRevision .* revision=`, apps + `history`},
		Kept: []string{
			// What is copied once is the environment's own from then on.
			`^Secret ${RUN}-dev/token `,
			// Only the order of the numbers counts, and a higher one leaves the newest the newest.
			`^ControllerRevision .* revision$`,
		},
	}
}

// revisionOfFlags returns the hash under which the scenario's ConfigMap is offered.
func revisionOfFlags(colour string) string {
	dev := mirror.NewStage("shop", "shop-dev", v1alpha1.EnvironmentTemplate{Name: "dev"})
	dev.Objects[v1alpha1.KindConfigMap] = []client.Object{
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "flags"}, Data: map[string]string{"colour": colour}},
	}
	prod := mirror.NewStage("shop", "shop-prod", v1alpha1.EnvironmentTemplate{Name: "prod", Sync: v1alpha1.SyncPromoted})
	next := mirror.Plan(mirror.Chain{WorkspaceID: "id", Stages: []*mirror.Stage{dev, prod}}, nil, mirror.All())
	return strings.TrimPrefix(next.Store[0].Name, mirror.RevisionPrefix)
}
