package iceberg

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
)

const (
	// ClassName is the name of the class that the file yields.
	ClassName = "iceberg"
	// Label marks the objects that are kept in step with the file.
	Label = "quintet.dev/iceberg-config"

	gitSecret      = "iceberg-git"
	registrySecret = "iceberg-registry"

	// The class's schema has these limits.
	maxPipelines, maxName, maxPath = 64, 63, 255
)

// Objects is what a file yields.
type Objects struct {
	Class    *v1alpha1.WorkspaceClass
	Secrets  []*corev1.Secret
	Warnings []string
}

// Objects returns the class, and its Secrets in namespace home.
func (c *Config) Objects(home string) (Objects, error) {
	o := Objects{Warnings: slices.Clone(c.Warnings), Class: &v1alpha1.WorkspaceClass{
		ObjectMeta: marked("", ClassName),
		Spec:       v1alpha1.WorkspaceClassSpec{UpstreamVhost: true, KubeSphere: &v1alpha1.KubeSphere{Enabled: true}},
	}}
	for _, name := range environments {
		o.Class.Spec.Environments = append(o.Class.Spec.Environments, v1alpha1.EnvironmentTemplate{Name: name, Sync: v1alpha1.SyncOnce})
	}
	err := errors.Join(o.addGitLab(c.GitLab, home), o.addHarbor(c.Harbor, home), o.addPipelines(c))
	return o, err
}

func (o *Objects) addGitLab(g *gitLab, home string) error {
	if g == nil {
		return nil
	}
	// Iceberg spoke only HTTP. On port 443 that can only have failed.
	scheme := "http"
	if g.port == "443" {
		scheme = "https"
	}
	address, err := parseHost("GitlabOptions", g.host, scheme)
	if err != nil {
		return err
	}
	if g.port != "" {
		if port, err := strconv.ParseUint(g.port, 10, 16); err != nil || port == 0 {
			return errors.New("GitlabOptions.Port: give a number from 1 to 65535")
		} else if address.Port() != "" && address.Port() != g.port {
			return errors.New("GitlabOptions.Port: Host has another port; remove one of them")
		}
		address.Host = net.JoinHostPort(address.Hostname(), g.port)
	}
	data := map[string][]byte{"token": []byte(g.token)}
	if g.token == "" {
		if g.user == "" || g.password == "" {
			return errors.New("GitlabOptions has no credentials; give Token, or User and Password")
		}
		data = basic(g.user, g.password)
	}
	o.Secrets = append(o.Secrets, &corev1.Secret{ObjectMeta: marked(home, gitSecret), Data: data})
	o.Class.Spec.Git = &v1alpha1.GitServer{
		Provider: v1alpha1.GitProviderGitLab, CreateUsers: true,
		Connection: v1alpha1.Connection{URL: strings.TrimSuffix(address.String(), "/api/v4"), SecretName: gitSecret},
	}
	return nil
}

func (o *Objects) addHarbor(h *harbor, home string) error {
	if h == nil {
		return nil
	}
	address, err := parseHost("HarborOptions", h.host, "")
	if err != nil {
		return err
	}
	if h.user == "" || h.password == "" {
		return errors.New("HarborOptions has no credentials; give User and Password")
	}
	o.Secrets = append(o.Secrets, &corev1.Secret{ObjectMeta: marked(home, registrySecret), Data: basic(h.user, h.password)})
	o.Class.Spec.Registry = &v1alpha1.RegistryServer{
		Provider:   v1alpha1.RegistryProviderHarbor,
		Connection: v1alpha1.Connection{URL: strings.TrimSuffix(address.String(), "/api/v2.0"), SecretName: registrySecret},
	}
	return nil
}

func (o *Objects) addPipelines(c *Config) error {
	pipelines := &o.Class.Spec.Pipelines
	for i, p := range c.Pipelines {
		path := fmt.Sprintf("IntegrateOptions[%d]", i)
		switch {
		case len(p.name) > maxName || len(p.template) > maxPath || len(p.ciConfigPath) > maxPath:
			return fmt.Errorf("%s: shorten Pipeline to %d characters, and Template and CiConfigPath to %d", path, maxName, maxPath)
		case p.name == "" || slices.ContainsFunc(*pipelines, func(earlier v1alpha1.Pipeline) bool { return earlier.Name == p.name }):
			o.Warnings = append(o.Warnings, path+" has no Pipeline name of its own, and so no effect")
			continue
		case len(*pipelines) == maxPipelines:
			return fmt.Errorf("%s: a class takes %d pipelines; remove some", path, maxPipelines)
		case p.template != "" && c.GitLab != nil && strings.EqualFold(c.GitLab.version, "ce"):
			o.Warnings = append(o.Warnings, path+".Template has no effect, as Version ce has no custom templates")
			p.template = ""
		}
		*pipelines = append(*pipelines, v1alpha1.Pipeline{Name: p.name, Template: p.template, CIConfigPath: p.ciConfigPath})
	}
	return nil
}

// parseHost reads a server's address. One with no scheme gets the given one, if there is one.
func parseHost(section, host, scheme string) (*url.URL, error) {
	if !strings.Contains(host, "://") {
		host = scheme + "://" + host
	}
	address, err := url.Parse(host)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || strings.ContainsAny(host, "@?#") {
		return nil, fmt.Errorf("%s.Host: give an http or https address with no credentials, query or fragment", section)
	}
	address.Path = strings.TrimRight(address.Path, "/")
	return address, nil
}

func basic(user, password string) map[string][]byte {
	return map[string][]byte{"username": []byte(user), "password": []byte(password)}
}

func marked(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{Label: "true"}}
}
