package component

import (
	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/cypress"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

// operatorUser is who the operator logs in as.
const operatorUser = "robot-ytsaurus-k8s-operator"

// Client returns the group that stands for the operator's own login.
func Client(c layout.Cluster) layout.Group {
	return c.Group(layout.Kind{Type: ytv1.ComponentYtsaurusClient, Name: "client"}, "", &ytv1.InstanceSpec{})
}

func operatorClient(c layout.Cluster) []Component {
	g := Client(c)
	after := []string{c.Primary().Title()}
	if len(c.Spec.HTTPProxies) > 0 {
		after = append(after, httpProxyGroup(c, &c.Spec.HTTPProxies[0]).Title())
	}
	return []Component{{
		Group:   g,
		After:   after,
		Token:   true,
		Patches: config.RepublishPatches(c),
		Then: []Task{Job{
			Name: "user", Reason: DefaultReason, Like: new(c.Primary().Group),
			Scripts: map[string]string{defaultScript: script.Superuser(operatorUser)}, Run: defaultScript,
			Env: []corev1.EnvVar{secretEnv(script.EnvToken, SecretName(g), TokenKey, false)},
		}, Setup{Condition: "MediaCreated", Calls: cypress.Media(media(c.Spec.DataNodes)), Inherited: true}},
	}}
}
