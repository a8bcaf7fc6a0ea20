package ship

import (
	"archive/tar"
	"context"
	"debug/elf"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"quintet.dev/test/kit/programs"
)

const (
	release = "v1.2.3"
	nonRoot = "65532:65532"
)

var _ = Describe("make images", Ordered, ContinueOnFailure, func() {
	var address, pushed, mountBase string
	build := func(ctx context.Context, variables ...string) (string, error) {
		return execute(ctx, nil, "make", append([]string{
			"--silent", "images", "BASE_IMAGE=scratch", "MOUNT_BASE_IMAGE=", "PLATFORMS=linux/amd64", "VERSION=" + release, "REGISTRY=", "DIST=" + GinkgoT().TempDir(),
		}, variables...)...)
	}
	pull := func(ctx context.Context, reference string) (v1.Image, v1.Hash) {
		GinkgoHelper()
		parsed, err := name.ParseReference(reference)
		Expect(err).NotTo(HaveOccurred())
		image, err := remote.Image(parsed, remote.WithContext(ctx))
		Expect(err).NotTo(HaveOccurred())
		digest, err := image.Digest()
		Expect(err).NotTo(HaveOccurred())
		return image, digest
	}

	BeforeAll(func(ctx context.Context) {
		if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
			Skip("it runs what the images hold")
		}
		address = startRegistry()
		base, err := random.Image(64, 1)
		Expect(err).NotTo(HaveOccurred())
		config, err := base.ConfigFile()
		Expect(err).NotTo(HaveOccurred())
		config.OS, config.Architecture = "linux", "amd64"
		config.Config = v1.Config{Entrypoint: []string{"rclone"}, Env: []string{"PATH=/usr/local/bin"}}
		base, err = mutate.ConfigFile(base, config)
		Expect(err).NotTo(HaveOccurred())
		mountBase = address + "/rclone:1"
		reference, err := name.ParseReference(mountBase)
		Expect(err).NotTo(HaveOccurred())
		Expect(remote.Write(reference, base, remote.WithContext(ctx))).To(Succeed())
		pushed, err = build(ctx, "REGISTRY="+address+"/team", "MOUNT_BASE_IMAGE="+mountBase, "SERVICES="+strings.Join(programs.Services, " "))
		Expect(err).NotTo(HaveOccurred())
	})

	for _, service := range programs.Services {
		It("pushes a static, non-root image of "+service+" that runs, with its SBOM", func(ctx context.Context) {
			repository := address + "/team/" + service
			image, digest := pull(ctx, repository+":"+release)
			Expect(pushed).To(ContainSubstring(repository + ":" + release + "@" + digest.String()))
			expectToRun(ctx, image, service, nonRoot)
			size := int64(0)
			layers, err := image.Layers()
			Expect(err).NotTo(HaveOccurred())
			for _, layer := range layers {
				compressed, _ := layer.Size()
				size += compressed
			}
			AddReportEntry("compressed bytes", size)

			sbom, _ := pull(ctx, repository+":sha256-"+digest.Hex+".sbom")
			layers, err = sbom.Layers()
			Expect(err).NotTo(HaveOccurred())
			document, err := layers[0].Compressed()
			Expect(err).NotTo(HaveOccurred())
			defer document.Close()
			Expect(io.ReadAll(document)).To(And(ContainSubstring(`"spdxVersion"`), ContainSubstring("sigs.k8s.io/controller-runtime")))
		})
	}

	It("puts dataset-watch on the mount image's own base, where its pods look for it", func(ctx context.Context) {
		image, digest := pull(ctx, address+"/team/dataset-watch-mount:"+release)
		Expect(pushed).To(ContainSubstring("/dataset-watch-mount:" + release + "@" + digest.String()))
		expectToRun(ctx, image, "dataset-watch", "0:0")
		base, _ := pull(ctx, mountBase)
		baseConfig, err := base.ConfigFile()
		Expect(err).NotTo(HaveOccurred())
		Expect(image.ConfigFile()).To(And(
			HaveField("RootFS.DiffIDs", ContainElements(baseConfig.RootFS.DiffIDs)),
			HaveField("Config.Entrypoint", ConsistOf("/ko-app/dataset-watch")), HaveField("Config.Env", ContainElement(HavePrefix("PATH=/usr/local/bin"))),
		))
	})

	It("needs no network for the mount image on scratch, and keeps the two images' files apart", func(ctx context.Context) {
		dist := GinkgoT().TempDir()
		Expect(build(ctx, "SERVICES=dataset-watch", "DIST="+dist)).To(ContainSubstring("quintet.local/dataset-watch-mount:" + release))
		for _, image := range []string{"dataset-watch", "dataset-watch-mount"} {
			Expect(filepath.Glob(filepath.Join(dist, "images", image+"-linux-amd64.*"))).To(ConsistOf(HaveSuffix(".tar"), HaveSuffix(".spdx.json")))
		}
	})

	It("writes the very same image to a tarball when it is given no registry", func(ctx context.Context) {
		dist := GinkgoT().TempDir()
		_, digest := pull(ctx, address+"/team/edge-apps:"+release)
		Expect(build(ctx, "SERVICES=edge-apps", "DIST="+dist)).To(HaveSuffix("@" + digest.String()))

		tag := name.MustParseReference("quintet.local/edge-apps:" + release).(name.Tag)
		image, err := tarball.ImageFromPath(filepath.Join(dist, "images", "edge-apps-linux-amd64.tar"), &tag)
		Expect(err).NotTo(HaveOccurred())
		expectToRun(ctx, image, "edge-apps", nonRoot)
		Expect(filepath.Glob(filepath.Join(dist, "images", "edge-apps*.spdx.json"))).To(HaveLen(1))
	})

	DescribeTable("names what is wrong", func(ctx context.Context, variable, message string) {
		Expect(build(ctx, "SERVICES=edge-apps", variable)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, "VERSION=1.2", "must be like v1.2.3"),
		Entry(nil, "PLATFORMS=amd64", "must be OS/ARCH"),
		Entry(nil, "SERVICES=edge", `no service "edge"`),
	)
})

// expectToRun takes the entry point out of an image, and runs it.
func expectToRun(ctx context.Context, image v1.Image, service, user string) {
	GinkgoHelper()
	config, err := image.ConfigFile()
	Expect(err).NotTo(HaveOccurred())
	Expect(config.Config.User).To(Equal(user))
	Expect(config.Config.Entrypoint).To(HaveLen(1))

	files := mutate.Extract(image)
	defer files.Close()
	binary := filepath.Join(GinkgoT().TempDir(), service)
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		Expect(errors.Is(err, io.EOF)).To(BeFalse(), "the image lacks its entry point")
		Expect(err).NotTo(HaveOccurred())
		if path.Join("/", header.Name) == config.Config.Entrypoint[0] {
			Expect(header.Mode&0o005).To(BeEquivalentTo(0o005), "any user may run it")
			content, err := io.ReadAll(archive)
			Expect(err).NotTo(HaveOccurred())
			Expect(os.WriteFile(binary, content, 0o755)).To(Succeed())
			break
		}
	}
	program, err := elf.Open(binary)
	Expect(err).NotTo(HaveOccurred())
	defer program.Close()
	Expect(program.Progs).NotTo(ContainElement(HaveField("Type", elf.PT_INTERP)), "a static program needs no loader")
	Expect(succeed(ctx, nil, binary, "--version")).To(Equal(service + " " + release))
}
