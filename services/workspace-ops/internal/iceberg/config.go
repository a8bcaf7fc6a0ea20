// Package iceberg turns iceberg's integrate.yaml into a WorkspaceClass and its Secrets.
package iceberg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Config is the content of integrate.yaml.
type Config struct {
	GitLab    *gitLab
	Harbor    *harbor
	Pipelines []pipeline
	// Warnings name what is in the file and has no effect.
	Warnings []string
}

type gitLab struct{ host, port, user, password, token, version string }

type harbor struct{ host, user, password string }

type pipeline struct{ name, template, ciConfigPath string }

var lineNumber = regexp.MustCompile(`line \d+`)

// Parse reads the file's text. Its errors never quote a value, which could be a password.
func Parse(text []byte) (*Config, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, fmt.Errorf("%s is not valid YAML; quote values that hold special characters", cmp.Or(lineNumber.FindString(err.Error()), "it"))
	}
	c := &Config{}
	sections, err := entries("the file", &root)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(sections)) {
		if err := c.section(key, sections[key]); err != nil {
			return nil, err
		}
	}
	if c.GitLab == nil && c.Harbor == nil {
		return nil, errors.New("it names no server; add GitlabOptions or HarborOptions")
	}
	return c, nil
}

// section takes both spellings: iceberg's loader wanted the long ones, and its sample has the short.
func (c *Config) section(key string, node yaml.Node) error {
	if node.ShortTag() == "!!null" {
		return nil
	}
	switch name := strings.ToLower(key); {
	case (name == "gitlaboptions" || name == "gitlab") && c.GitLab == nil:
		g := &gitLab{}
		c.GitLab = g
		return c.fill(key, &node, map[string]*string{
			"host": &g.host, "port": &g.port, "user": &g.user, "password": &g.password, "token": &g.token, "version": &g.version,
		})
	case (name == "harboroptions" || name == "harbor") && c.Harbor == nil:
		h := &harbor{}
		c.Harbor = h
		return c.fill(key, &node, map[string]*string{"host": &h.host, "user": &h.user, "password": &h.password})
	case slices.Contains([]string{"gitlaboptions", "gitlab", "harboroptions", "harbor"}, name):
		return fmt.Errorf("%s: that server is described twice; keep one section", key)
	case name == "integrateoptions":
		var items []yaml.Node
		if node.Decode(&items) != nil {
			return fmt.Errorf("%s (line %d): give a list", key, node.Line)
		}
		for i, item := range items {
			var p pipeline
			err := c.fill(fmt.Sprintf("%s[%d]", key, i), &item, map[string]*string{"pipeline": &p.name, "template": &p.template, "ciconfigpath": &p.ciConfigPath})
			if err != nil {
				return err
			}
			c.Pipelines = append(c.Pipelines, p)
		}
	default:
		c.Warnings = append(c.Warnings, key+" is unknown, and has no effect")
	}
	return nil
}

// fill takes each value as it is written, so a port may be a number and a password keeps its leading zeros.
func (c *Config) fill(path string, node *yaml.Node, into map[string]*string) error {
	values, err := entries(path, node)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if field, known := into[strings.ToLower(key)]; !known {
			c.Warnings = append(c.Warnings, path+"."+key+" is unknown, and has no effect")
		} else if value.Decode(field) != nil {
			return fmt.Errorf("%s.%s (line %d): give a single value", path, key, value.Line)
		}
	}
	return nil
}

func entries(path string, node *yaml.Node) (values map[string]yaml.Node, err error) {
	if !node.IsZero() && node.Decode(&values) != nil {
		return nil, fmt.Errorf("%s (line %d): give keys and values, each key once", path, node.Line)
	}
	return values, nil
}
