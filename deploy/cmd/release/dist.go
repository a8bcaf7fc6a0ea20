package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// kubectl finds both on PATH: the plugin, and the script that completes its arguments.
const plugin, completion = "kubectl-quintet", "kubectl_complete-quintet"

// dist writes an archive for each program and platform, a chart for each service, and the
// checksums of all that the folder then has.
func (r release) dist(scratch string, programs []string) error {
	for _, program := range programs {
		module, pkg, contents := "cli", "./cmd/"+plugin, []string{"LICENSE", "docs/plugin.md", "docs/render.md"}
		if program != plugin {
			module, pkg = "services/"+program, "."
			manual, err := filepath.Glob("docs/" + program + "*.md")
			if err != nil {
				return err
			}
			contents = append([]string{"LICENSE", "docs/install.md", "docs/running.md", "deploy/kustomize/" + program, "deploy/examples/" + program}, manual...)
			if err := r.packageChart(scratch, program); err != nil {
				return err
			}
		}
		files, err := r.read(contents...)
		if err != nil {
			return err
		}
		if program == plugin {
			if files[completion], err = os.ReadFile(filepath.Join(module, completion)); err != nil {
				return err
			}
		}
		for _, platform := range r.platforms {
			system, architecture, _ := strings.Cut(platform, "/")
			binary := filepath.Join(scratch, program)
			build := inModule(module, "go", "build", "-trimpath", "-buildvcs=false", "-tags=grpcnotrace",
				"-ldflags", "-s -w -X quintet.dev/shared/version.release="+r.version, "-o", binary, pkg)
			build.Env = append(build.Env, "GOOS="+system, "GOARCH="+architecture)
			if err := build.Run(); err != nil {
				return fmt.Errorf("building %s for %s: %w", program, platform, err)
			}
			if files[program], err = os.ReadFile(binary); err != nil {
				return err
			}
			name := strings.Join([]string{program, r.version, system, architecture}, "_")
			if err := writeArchive(filepath.Join(r.out, name+".tar.gz"), name, files, program, completion); err != nil {
				return err
			}
		}
	}
	return r.writeChecksums()
}

// read returns the files at or under the paths. Manifests are made to name this release's image.
func (r release) read(paths ...string) (map[string][]byte, error) {
	stamp := strings.NewReplacer(develRegistry+"/", cmp.Or(r.registry, develRegistry)+"/", develVersion[1:], r.version[1:])
	files := map[string][]byte{}
	for _, root := range paths {
		if err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(name)
			if filepath.Ext(name) == ".yaml" {
				content = []byte(stamp.Replace(string(content)))
			}
			files[name] = content
			return err
		}); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (r release) packageChart(scratch, service string) error {
	chart := "deploy/charts/" + service
	files, err := r.read(chart)
	if err != nil {
		return err
	}
	for name, content := range files {
		name = filepath.Join(scratch, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, content, 0o644)); err != nil {
			return err
		}
	}
	if output, err := exec.Command(r.tool, "package", filepath.Join(scratch, chart), "--destination", r.out).CombinedOutput(); err != nil {
		return fmt.Errorf("packaging the chart of %s: %w\n%s", service, err, output)
	}
	return nil
}

// writeArchive records no times or owners, so the same files give the same bytes.
func writeArchive(file, folder string, files map[string][]byte, executables ...string) error {
	var buffer bytes.Buffer
	compressed := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: path.Join(folder, name), Mode: 0o644, Size: int64(len(files[name]))}
		if slices.Contains(executables, name) {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return err
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		return err
	}
	return os.WriteFile(file, buffer.Bytes(), 0o644)
}

// writeChecksums writes, and prints, what sha256sum --check reads.
func (r release) writeChecksums() error {
	var sums []byte
	entries, err := os.ReadDir(r.out)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "gz") {
			continue
		}
		content, err := os.ReadFile(filepath.Join(r.out, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), entry.Name())
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), sums, 0o644)
}
