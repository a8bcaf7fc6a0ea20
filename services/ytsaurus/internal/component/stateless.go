package component

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

// stateless describes a group of servers that keep no data, and start after the given components.
func stateless[Config any](g layout.Group, field string, config Config, after ...string) Component {
	return Component{Group: g, Field: field, After: after, Server: &Server{Config: yson.Marshal(config), Stateless: true}}
}

// balancerPort leaves the node port to Kubernetes if it is 0.
func balancerPort(name string, port, nodePort int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: port, TargetPort: intstr.FromInt32(port), NodePort: nodePort}
}

// tableJob is a job that makes a server's dynamic tables with the group's token. Only
// the server's own image knows which version of them it needs.
func tableJob(g layout.Group, name, reason string, scripts map[string]string, run string) Job {
	token := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: SecretName(g)}}
	return Job{
		Name: name, Reason: reason, Scripts: scripts, Run: run,
		HealthyBundle: true, OwnImage: true,
		EnvFrom: []corev1.EnvFromSource{{SecretRef: token}},
	}
}
