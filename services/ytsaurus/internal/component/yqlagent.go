package component

import (
	"path"

	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
)

var yqlAgentKind = layout.Kind{Type: ytv1.ComponentYQLAgent, Name: "yql-agent", Short: "yqla", Service: "yql-agents", RPCPort: 9019, MonitoringPort: 10019}

func yqlAgents(c layout.Cluster) []Component {
	spec := c.Spec.YQLAgents
	if spec == nil {
		return nil
	}
	g := c.Group(yqlAgentKind, "", &spec.InstanceSpec)
	part := stateless(g, "spec.yqlAgents", config.NewYQLAgent(g, spec.DQEngine), c.Primary().Title())
	part.Token, part.Patches = true, config.YQLAgentPatches(g)
	part.Server.Mounts = []Mount{yqlTokenMount(SecretName(g), config.YQLTokenFile)}
	part.Server.Env = []corev1.EnvVar{
		switchEnv("YT_FORCE_IPV4", c.Spec.UseIPv4 && !c.Spec.UseIPv6),
		switchEnv("YT_FORCE_IPV6", c.Spec.UseIPv6 && !c.Spec.UseIPv4),
	}

	facts := script.YQL{Cluster: c.Name, Addresses: g.Addresses(), User: config.YQLUser}
	tokens := []corev1.EnvVar{secretEnv(script.EnvToken, SecretName(g), TokenKey, false)}
	if spec.DQEngine != nil {
		secret := g.Stem() + "-exec-secret"
		facts.ExecUser = config.YQLExecUser
		tokens = append(tokens, secretEnv(script.EnvSecondToken, secret, TokenKey, false))
		part.Secrets = []TokenSecret{{Name: secret}}
		part.Server.Mounts = append(part.Server.Mounts, yqlTokenMount(secret, config.YQLExecTokenFile))
	}
	environment := Job{
		Name: "yql-agent-environment", Reason: "YQLAgentInit", OwnImage: true,
		Scripts: script.YQLAgent(facts), Run: script.YQLInitialization, Env: tokens,
	}
	part.Before = []Task{environment}
	part.Updates = []Job{environment.in("WaitingForYqlaUpdate", script.YQLUpdate)}
	return []Component{part}
}

// yqlTokenMount puts a Secret's token in a file. The volume is named after the file's directory.
func yqlTokenMount(secret, file string) Mount {
	directory := path.Dir(file)
	token := corev1.KeyToPath{Key: TokenKey, Path: path.Base(file), Mode: new(int32(0o400))}
	return Mount{
		Name: path.Base(directory), Path: directory,
		Source: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: []corev1.KeyToPath{token}}},
	}
}

func switchEnv(name string, on bool) corev1.EnvVar {
	if on {
		return corev1.EnvVar{Name: name, Value: "1"}
	}
	return corev1.EnvVar{Name: name, Value: "0"}
}
