package kube

import (
	"cmp"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/script"
	"quintet.dev/services/ytsaurus/internal/yson"
	"quintet.dev/services/ytsaurus/test/standin"
)

// Secrets returns a Secret's data, or nil if there is no such Secret.
type Secrets func(name string) (map[string][]byte, error)

// JobOf returns what a job's script would know, or [standin.ErrWaiting] if its pod could not start yet.
func JobOf(yt *ytv1.Ytsaurus, job *batchv1.Job, secrets Secrets) (standin.Job, error) {
	c := layout.Cluster{Ytsaurus: yt, Domain: layout.DefaultDomain}
	env, err := secrets.environment(&job.Spec.Template.Spec.Containers[0])
	described := standin.Job{
		Name: job.Name, Reason: job.Annotations[component.AnnotationReason], Facts: factsOf(c),
		Token: cmp.Or(env[script.EnvToken], env[component.TokenKey]), SecondToken: env[script.EnvSecondToken],
		Login: env[script.EnvLogin], Password: env[script.EnvPassword],
	}
	// The original operator's jobs have the hash of their component's token in their script.
	if stem, _, _ := strings.Cut(job.Name, "-init-job-"); err == nil && described.Token == "" && job.Name != mastersJob {
		var data map[string][]byte
		data, err = secrets(stem + "-secret")
		described.Token = string(data[component.TokenKey])
	}
	return described, err
}

func (secrets Secrets) environment(container *corev1.Container) (map[string]string, error) {
	env := map[string]string{}
	for _, source := range container.EnvFrom {
		if ref := source.SecretRef; ref != nil {
			data, err := secrets.await(ref.Name, ref.Optional)
			if err != nil {
				return nil, err
			}
			for key, value := range data {
				env[source.Prefix+key] = string(value)
			}
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil {
			env[variable.Name] = variable.Value
			continue
		}
		ref := variable.ValueFrom.SecretKeyRef
		data, err := secrets.await(ref.Name, ref.Optional)
		if err != nil {
			return nil, err
		}
		value, ok := data[ref.Key]
		if !ok && !ptr.Deref(ref.Optional, false) {
			return nil, fmt.Errorf("%w for key %s of Secret %s", standin.ErrWaiting, ref.Key, ref.Name)
		}
		env[variable.Name] = string(value)
	}
	return env, nil
}

// await waits for a Secret that is required, as a kubelet does.
func (secrets Secrets) await(name string, optional *bool) (map[string][]byte, error) {
	data, err := secrets(name)
	if data == nil && err == nil && !ptr.Deref(optional, false) {
		return nil, fmt.Errorf("%w for Secret %s", standin.ErrWaiting, name)
	}
	return data, err
}

func factsOf(c layout.Cluster) standin.Facts {
	facts := standin.Facts{
		Name:            c.Name,
		Connection:      yson.ValueOf(config.PublishedConnection(c)),
		CellDescriptors: yson.ValueOf(config.CellDescriptors(c)),
		Uploader:        c.Spec.PrimaryMasters.HydraPersistenceUploader != nil,
		Strawberry:      fmt.Sprintf("http://strawberry.%s.svc.%s:80", c.Namespace, c.Domain),
	}
	for _, cell := range c.LiveSecondaries() {
		facts.SecondaryTags = append(facts.SecondaryTags, cell.Masters.CellTag)
	}
	for _, group := range c.Spec.DataNodes {
		for _, location := range group.Locations {
			if location.Medium != "" {
				facts.Media = append(facts.Media, location.Medium)
			}
		}
	}
	if agents := c.Spec.YQLAgents; agents != nil {
		facts.DQ = agents.DQEngine != nil
		facts.YQLAgents = c.Group(layout.Kind{Short: "yqla", Service: "yql-agents", RPCPort: 9019}, "", &agents.InstanceSpec).Addresses()
	}
	return facts
}
