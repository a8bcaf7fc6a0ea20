package component

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
)

var kafkaProxyKind = layout.Kind{Type: ytv1.ComponentKafkaProxy, Name: "kafka-proxy", Short: "kp", Service: "kafka-proxies", RPCPort: 9033, MonitoringPort: 10033}

func kafkaProxies(c layout.Cluster) []Component {
	var groups []Component
	for i := range c.Spec.KafkaProxies {
		spec := &c.Spec.KafkaProxies[i]
		g := c.Group(kafkaProxyKind, spec.Role, &spec.InstanceSpec)
		part := stateless(g, fmt.Sprintf("spec.kafkaProxies[%d]", i), config.NewKafkaProxy(g), c.Primary().Title())
		part.Server.Ports = []corev1.ContainerPort{containerPort("kafka", config.KafkaPort)}
		if spec.ServiceType != nil {
			part.Server.Balancer = &corev1.ServiceSpec{Type: *spec.ServiceType, Ports: []corev1.ServicePort{balancerPort("kafka", config.KafkaPort, 0)}}
		}
		groups = append(groups, part)
	}
	return groups
}
