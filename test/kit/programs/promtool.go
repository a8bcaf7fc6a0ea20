package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Promtool returns the path of promtool: the one on PATH, or else the distribution's, which
// apt unpacks into the cache without installing it. conda-forge's Prometheus lacks it, and
// compiling it takes minutes, so on other systems this is an error.
func (in *Installer) Promtool(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("promtool"); err == nil {
		return path, nil
	}
	path := filepath.Join(in.Cache, "apt", "promtool")
	err := in.once(ctx, path, "Unpacking promtool", func() error {
		dir, err := os.MkdirTemp(filepath.Dir(path), "download")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		return unpackPromtool(ctx, dir, path)
	})
	if err != nil {
		return "", fmt.Errorf("promtool is not on PATH, and apt cannot provide it: %w", err)
	}
	return path, nil
}

func unpackPromtool(ctx context.Context, dir, path string) error {
	run := func(program string, args ...string) error {
		command := exec.CommandContext(ctx, program, args...)
		command.Dir = dir
		_, err := output(command)
		return err
	}
	// With lists of its own, apt needs no root and changes nothing on the machine.
	apt := func(args ...string) error {
		return run("apt-get", append([]string{"-o", "Dir::State::Lists=" + dir, "-o", "Dir::Cache=" + dir}, args...)...)
	}
	if err := apt("update"); err != nil {
		return err
	}
	// Up to Debian 12 it is part of the server's package.
	if apt("download", "promtool") != nil {
		if err := apt("download", "prometheus"); err != nil {
			return err
		}
	}
	archives, err := filepath.Glob(filepath.Join(dir, "*.deb"))
	if err != nil || len(archives) == 0 {
		return errors.Join(errors.New("apt-get downloaded nothing"), err)
	}
	if err := run("dpkg-deb", "--extract", archives[0], "unpacked"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "unpacked", "usr", "bin", "promtool"), path)
}
