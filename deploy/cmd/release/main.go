// Command release is what make images and make dist call. It runs from the root of the
// repository, and needs no Docker.
//
//	release [flags] images SERVICE…
//	release [flags] dist PROGRAM…
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// What the charts and bases in the repository say, until a release replaces it.
const (
	develVersion  = "v0.0.0-devel"
	develRegistry = "quintet.local"
)

// version is what both a chart and an image tag can hold.
var version = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

type release struct {
	version, registry, base, mountBase, out string
	platforms                               []string
	// tool is ko for images, and helm for dist.
	tool string
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", develVersion, "the `version` to ship")
	flag.StringVar(&r.registry, "registry", "", "the `repository` under which the images are; empty writes tarballs")
	flag.StringVar(&r.base, "base", "", "the base `image`, or scratch; empty is ko's default")
	flag.StringVar(&r.mountBase, "mount-base", "", "the base `image` of dataset-watch-mount; empty is "+rcloneImage)
	flag.StringVar(&r.out, "out", "dist", "the `folder` to write to")
	flag.StringVar(&r.tool, "tool", "", "the `path` of ko for images, or of helm for dist")
	platforms := flag.String("platforms", "linux/amd64", "a `list` of OS/ARCH")
	flag.Parse()
	r.platforms, r.registry = strings.Split(*platforms, ","), strings.TrimSuffix(r.registry, "/")
	if err := r.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r release) run(args []string) (err error) {
	if len(args) < 2 || args[0] != "images" && args[0] != "dist" {
		return errors.New("usage: release [flags] images|dist NAME…")
	}
	if !version.MatchString(r.version) {
		return fmt.Errorf("VERSION is %q; it must be like v1.2.3 or v1.2.3-rc.1", r.version)
	}
	for _, platform := range r.platforms {
		if strings.Count(platform, "/") != 1 {
			return fmt.Errorf("the platform %q must be OS/ARCH, such as linux/amd64", platform)
		}
	}
	for _, name := range args[1:] {
		if _, err := os.Stat(filepath.Join("deploy", "charts", name)); err != nil && (name != plugin || args[0] != "dist") {
			return fmt.Errorf("there is no service %q", name)
		}
	}
	if r.out, err = filepath.Abs(r.out); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "quintet-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if args[0] == "images" {
		return r.images(scratch, args[1:])
	}
	return r.dist(scratch, args[1:])
}

// inModule returns a command that builds from one module alone, as its go.mod pins it.
func inModule(module, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Stdout, command.Stderr = module, os.Stdout, os.Stderr
	command.Env = append(command.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	return command
}
