package main

import (
	"cmp"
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

// rcloneImage has rclone and fusermount3. Its version is the one that test/kit/programs pins.
const rcloneImage = "rclone/rclone:1.73.3"

// image is a service's binary on a base.
type image struct {
	name, service string
	// base is empty for ko's default.
	base string
	// user is numeric, so that a kubelet can check runAsNonRoot.
	user string
}

// images builds each service's images, and prints their references.
func (r release) images(scratch string, services []string) error {
	for _, service := range services {
		images := []image{{name: service, service: service, base: r.base, user: "65532:65532"}}
		if service == "dataset-watch" {
			images = append(images, image{name: service + "-mount", service: service, base: r.mountBaseImage(), user: "0:0"})
		}
		for _, image := range images {
			if err := r.build(filepath.Join(scratch, image.name), image); err != nil {
				return fmt.Errorf("building the image %s (without a network, set BASE_IMAGE=scratch): %w", image.name, err)
			}
		}
	}
	return nil
}

// mountBaseImage follows BASE_IMAGE only to scratch, which promises a build with no network.
func (r release) mountBaseImage() string {
	if r.mountBase == "scratch" || r.mountBase == "" && r.base == "scratch" {
		fmt.Fprintln(os.Stderr, "release: warning: on scratch, dataset-watch-mount has no rclone and cannot serve the built-in profile; set MOUNT_BASE_IMAGE")
		return "scratch"
	}
	return cmp.Or(r.mountBase, rcloneImage)
}

func (r release) build(scratch string, image image) error {
	config, err := filepath.Abs(".ko.yaml")
	if err != nil {
		return err
	}
	env := []string{"KO_CONFIG_PATH=" + config, "VERSION=" + r.version}
	if image.base == "scratch" {
		if image.base, err = emptyBase(filepath.Join(scratch, "img"), r.platforms); err != nil {
			return err
		}
		env = append(env, "KOCACHE="+scratch)
	}
	if image.base != "" {
		env = append(env, "KO_DEFAULTBASEIMAGE="+image.base)
	}
	out, sboms := filepath.Join(r.out, "images"), filepath.Join(scratch, "sboms")
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	ko := func(registry string, args ...string) error {
		command := inModule("services/"+image.service, r.tool, append([]string{
			"build", ".", "--bare", "--tags", r.version, "--image-user", image.user, "--sbom", "spdx", "--sbom-dir", sboms,
			"--image-label", "org.opencontainers.image.version=" + r.version + ",org.opencontainers.image.licenses=Apache-2.0",
		}, args...)...)
		command.Env = append(append(command.Env, env...), "KO_DOCKER_REPO="+registry+"/"+image.name)
		if err := command.Run(); err != nil {
			return err
		}
		return copySBOMs(sboms, out, image)
	}
	if r.registry != "" {
		return ko(r.registry, "--platform", strings.Join(r.platforms, ","))
	}
	// A tarball that docker and kind can load holds one platform.
	for _, platform := range r.platforms {
		tarball := filepath.Join(out, image.name+"-"+strings.ReplaceAll(platform, "/", "-")+".tar")
		if err := ko(develRegistry, "--platform", platform, "--push=false", "--tarball", tarball); err != nil {
			return err
		}
	}
	return nil
}

// copySBOMs names them after the image. ko names them after the binary, which two images can share.
func copySBOMs(from, to string, image image) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(from, entry.Name()))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(to, image.name+strings.TrimPrefix(entry.Name(), image.service)), content, 0o644); err != nil {
			return err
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
