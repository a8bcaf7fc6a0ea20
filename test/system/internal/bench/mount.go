package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"quintet.dev/test/kit/programs"
	"quintet.dev/test/system/internal/bench/result"
)

const (
	smallBytes  = 64 << 10
	smallPerMiB = 4

	mountConfig = `{"targetPath":%q,"accessModes":["ReadOnlyMany"],"mounts":[{"mountPoint":"s3://bucket","path":"/",
"options":{"fs.s3a.endpoint":%q,"aws.accessKeyId":"sandbox","aws.secretKey":"sandbox"}}]}`
)

type opener func(name string) (io.ReadCloser, error)

// mountReads reads the same files from disk, through a warm dataset mount, and from their
// bucket. The size is the large file's, in MiB.
func mountReads(ctx context.Context, o Options, keys []result.Key) error {
	return onStage(ctx, o, keys[0], func(ctx context.Context, s *stage) (err error) {
		size, local, target := keys[0].Size, filepath.Join(s.Dir, "s3", "bucket"), filepath.Join(s.Dir, "mount", "thin-fuse")
		err = errors.Join(os.MkdirAll(local, 0o700), writeNoise(filepath.Join(local, "large"), size<<20))
		for i := 0; err == nil && i < size*smallPerMiB; i++ {
			err = writeNoise(filepath.Join(local, fmt.Sprint(i)), smallBytes)
		}
		if err != nil {
			return err
		}
		// Unlike the other processes it must end in good order, to unmount.
		defer func() { err = errors.Join(err, s.StopService("mount")) }()
		endpoint, err := s.mountBucket(ctx, filepath.Dir(local), target)
		if err != nil {
			return err
		}
		from := func(dir string) opener {
			return func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(dir, name)) }
		}
		sources := []struct {
			name string
			open opener
		}{{"Local file", from(local)}, {"Warm mount", from(target)}, {"Bucket, no cache", func(name string) (io.ReadCloser, error) {
			response, err := http.Get(endpoint + "/bucket/" + name)
			if err != nil {
				return nil, err
			}
			return response.Body, nil
		}}}
		if _, err := readAll(from(target), size); err != nil {
			return err
		}
		for _, key := range keys {
			run := result.Run{Key: key}
			for _, source := range sources {
				figures, err := readAll(source.open, size)
				if err != nil {
					return fmt.Errorf("%s: %w", source.name, err)
				}
				run.Phases = append(run.Phases, result.Phase{Name: source.name, Figures: figures})
			}
			if err := o.Store.Save(run); err != nil {
				return err
			}
		}
		return nil
	})
}

// mountBucket serves dir as S3, mounts its bucket at target, and returns the server's address.
func (s *stage) mountBucket(ctx context.Context, dir, target string) (string, error) {
	installer, err := programs.NewInstaller(nil)
	if err != nil {
		return "", err
	}
	installer.Built = true
	paths, ensureErr := installer.Ensure(ctx, "rclone", "fusermount3", "dataset-watch")
	s3, s3Err := s.Port("s3")
	port, portErr := s.Port("mount")
	endpoint, home := "http://127.0.0.1:"+s3, filepath.Dir(target)
	config := filepath.Join(home, "config.json")
	if err := errors.Join(ensureErr, s3Err, portErr, os.MkdirAll(home, 0o700), os.WriteFile(config, fmt.Appendf(nil, mountConfig, target, endpoint), 0o600)); err != nil {
		return "", err
	}
	env := []string{
		"PATH=" + filepath.Dir(paths["rclone"]) + ":" + filepath.Dir(paths["fusermount3"]) + ":/usr/bin:/bin",
		"AWS_EC2_METADATA_DISABLED=true", "RCLONE_CONFIG=/dev/null", "POD_IP=127.0.0.1",
	}
	if err := s.Run(ctx, "s3", paths["rclone"], []string{"serve", "s3", dir, "--addr=127.0.0.1:" + s3, "--etag-hash="}, env, endpoint); err != nil {
		return "", err
	}
	args := []string{"mount", "--config", config, "--run-dir", home, "--cache-dir", filepath.Join(home, "cache"), "--port", port}
	if err := s.Run(ctx, "mount", paths["dataset-watch"], args, env, "http://127.0.0.1:"+port+"/metrics"); err != nil {
		return "", err
	}
	return endpoint, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := os.Stat(filepath.Join(target, "large"))
		return err == nil, nil
	})
}

func writeNoise(file string, size int) error {
	content := make([]byte, size)
	_, err := rand.Read(content)
	return errors.Join(err, os.WriteFile(file, content, 0o600))
}

func readAll(open opener, size int) (map[result.Figure]float64, error) {
	buffer := make([]byte, 1<<20)
	read := func(name string, want int) error {
		file, err := open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		// The wrappers keep io from choosing a way of its own for each source.
		got, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{file}, buffer)
		if err == nil && got != int64(want) {
			return fmt.Errorf("%s has %d bytes, not %d", name, got, want)
		}
		return err
	}
	start := time.Now()
	err := read("large", size<<20)
	middle := time.Now()
	for i := 0; err == nil && i < size*smallPerMiB; i++ {
		err = read(fmt.Sprint(i), smallBytes)
	}
	return map[result.Figure]float64{
		result.Throughput: float64(size) / middle.Sub(start).Seconds(),
		result.Files:      float64(size*smallPerMiB) / time.Since(middle).Seconds(),
	}, err
}
