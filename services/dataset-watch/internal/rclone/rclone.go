// Package rclone configures and runs the rclone on PATH.
package rclone

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	fluid "quintet.dev/api/fluid/v1alpha1"
	"quintet.dev/services/dataset-watch/internal/source"
)

// SecretsDir is where the files of encrypted options are read from.
var SecretsDir = "/etc/fluid/secrets"

// secretPath matches a key of a mounted Secret and nothing else, since a plain option can
// hold a path too and must not read other files.
var secretPath = regexp.MustCompile(`^/etc/fluid/secrets/([a-z0-9][a-z0-9.-]*/\.?[A-Za-z0-9_-][A-Za-z0-9._-]*)$`)

// Config is a tree of sources, ready for rclone.
type Config struct {
	// Name and Remote are the tree's.
	Name, Remote string
	Sources      []source.Source
	// Text is its part of the config file, secrets included.
	Text string
	// Digest tells two configs apart. Text cannot, as obscuring is salted.
	Digest  [sha256.Size]byte
	secrets []string
}

// Load returns the config for mounts as config.json has them: with merged options, of
// which the encrypted ones are paths. The names of its remotes start with prefix.
func Load(ctx context.Context, prefix string, mounts []fluid.Mount, allowEnvAuth bool) (*Config, error) {
	mounts = slices.Clone(mounts)
	for i := range mounts {
		options := maps.Clone(mounts[i].Options)
		for _, name := range slices.Sorted(maps.Keys(options)) {
			if match := secretPath.FindStringSubmatch(options[name]); match != nil {
				value, err := os.ReadFile(filepath.Join(SecretsDir, match[1]))
				if err != nil {
					return nil, fmt.Errorf("reading the Secret for the option %s: %w", name, err)
				}
				options[name] = string(value)
			}
			// A Secret made from a file often ends in a newline.
			options[name] = strings.TrimSuffix(strings.TrimSuffix(options[name], "\n"), "\r")
		}
		mounts[i].Options = options
	}
	tree, err := source.Build(prefix, mounts, source.Policy{AllowEnvAuth: allowEnvAuth})
	if err != nil {
		return nil, err
	}
	config := &Config{Name: tree.Name, Remote: tree.Remote, Sources: tree.Sources, Digest: sha256.Sum256([]byte(tree.Text())), secrets: tree.Secrets}
	for _, section := range tree.Sections {
		if password := section.Keys[source.KeyPassword]; password != "" {
			if section.Keys[source.KeyPassword], err = obscure(ctx, password); err != nil {
				return nil, err
			}
			config.secrets = append(config.secrets, section.Keys[source.KeyPassword])
		}
	}
	// Longest first, or a secret that starts another would leave the other's end showing.
	slices.SortFunc(config.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	config.Text = tree.Text()
	return config, nil
}

func obscure(ctx context.Context, password string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "rclone", "obscure", "-")
	command.Stdin = strings.NewReader(password)
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("rclone obscure: %w", err)
	}
	return string(bytes.TrimSpace(out)), nil
}

// WriteConfig writes a config file that only its owner can read.
func WriteConfig(path string, configs ...*Config) error {
	var text string
	for _, config := range configs {
		text += config.Text
	}
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Redact hides the config's secrets in text.
func (c *Config) Redact(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}

// varying matches what differs between two failures with one cause, and rclone's preamble.
var varying = regexp.MustCompile(`^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d |(NOTICE|ERROR|CRITICAL) ?: |(?i:request|host) ?I[Dd]: [^,\s]*,? ?|[\d.]+:\d+->|\[[\da-f:]+\]:\d+->|Failed to \w+:? |with \d+ errors: last error was: |error in ListJSON: `)

const longestCause = 400

// Cause returns why rclone failed, from what it printed: its last line, with no secret,
// and nothing that would differ if it failed in the same way again.
func (c *Config) Cause(output string) string {
	output = strings.TrimSpace(c.Redact(output))
	// A server's page of HTML may follow the last line of rclone's own.
	if starts := lineStart.FindAllStringIndex(output, -1); len(starts) > 0 {
		output = output[starts[len(starts)-1][0]:]
	}
	line, _, _ := strings.Cut(output, "\n")
	line = varying.ReplaceAllString(line, "")
	if len(line) > longestCause {
		line = line[:longestCause] + "…"
	}
	return strings.ToValidUTF8(line, "")
}

var lineStart = regexp.MustCompile(`(?m)^\d{4}/\d\d/\d\d `)
