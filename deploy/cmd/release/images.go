package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// imageUser is numeric, so that a kubelet can check runAsNonRoot.
const imageUser = "65532:65532"

// images builds each service's image, and prints its reference.
func (r release) images(scratch string, services []string) error {
	config, err := filepath.Abs(".ko.yaml")
	if err != nil {
		return err
	}
	env := []string{"KO_CONFIG_PATH=" + config, "VERSION=" + r.version}
	if r.base == "scratch" {
		if r.base, err = emptyBase(filepath.Join(scratch, "img"), r.platforms); err != nil {
			return err
		}
		env = append(env, "KOCACHE="+scratch)
	}
	if r.base != "" {
		env = append(env, "KO_DEFAULTBASEIMAGE="+r.base)
	}
	out := filepath.Join(r.out, "images")
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}

	for _, service := range services {
		ko := func(registry string, args ...string) error {
			command := inModule("services/"+service, r.tool, append([]string{
				"build", ".", "--base-import-paths", "--tags", r.version, "--image-user", imageUser, "--sbom", "spdx", "--sbom-dir", out,
				"--image-label", "org.opencontainers.image.version=" + r.version + ",org.opencontainers.image.licenses=Apache-2.0",
			}, args...)...)
			command.Env = append(append(command.Env, env...), "KO_DOCKER_REPO="+registry)
			if err := command.Run(); err != nil {
				return fmt.Errorf("building the image of %s (without a network, set BASE_IMAGE=scratch): %w", service, err)
			}
			return nil
		}
		if r.registry != "" {
			if err := ko(r.registry, "--platform", strings.Join(r.platforms, ",")); err != nil {
				return err
			}
			continue
		}
		// A tarball that docker and kind can load holds one platform.
		for _, platform := range r.platforms {
			tarball := filepath.Join(out, service+"-"+strings.ReplaceAll(platform, "/", "-")+".tar")
			if err := ko(develRegistry, "--platform", platform, "--push=false", "--tarball", tarball); err != nil {
				return err
			}
		}
	}
	return nil
}

// emptyBase puts an image with no layers into ko's cache, and returns its reference. ko has
// no scratch base of its own, but fetches nothing that its cache has by digest.
func emptyBase(cache string, platforms []string) (string, error) {
	path, err := layout.Write(cache, empty.Index)
	if err != nil {
		return "", err
	}
	var index v1.ImageIndex = empty.Index
	for _, name := range platforms {
		platform, err := v1.ParsePlatform(name)
		if err != nil {
			return "", err
		}
		image, err := mutate.ConfigFile(
			mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
			&v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"}})
		if err != nil {
			return "", err
		}
		if err := path.AppendImage(image); err != nil {
			return "", err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	return "scratch.invalid/scratch@" + digest.String(), path.AppendIndex(index)
}
