package manager

import (
	corev1 "k8s.io/api/core/v1"

	"quintet.dev/shared/roster"
)

// Secrets returns the roster of the served namespaces' Secrets. Call it while setting up.
func (m *Manager) Secrets() *roster.Roster { return m.roster("secrets") }

// ConfigMaps returns the roster of the served namespaces' ConfigMaps. Call it while setting up.
func (m *Manager) ConfigMaps() *roster.Roster { return m.roster("configmaps") }

func (m *Manager) roster(resource string) *roster.Roster {
	if m.rosters[resource] == nil {
		m.rosters[resource] = roster.New(m.metadata, m.GetCache(), corev1.SchemeGroupVersion.WithResource(resource), m.Options.Namespaces)
	}
	return m.rosters[resource]
}
