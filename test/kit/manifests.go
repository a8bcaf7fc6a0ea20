package kit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// manifest is an object of any kind: the kit knows no service's types.
type manifest = *unstructured.Unstructured

// Apply applies the manifests in files and folders, in order, on the server's side. A
// relative path starts at the checkout. It waits for a namespace or kind that is missing.
func (s *Sandbox) Apply(ctx context.Context, paths ...string) error {
	objects, err := s.read(paths...)
	if err != nil {
		return err
	}
	return s.applyAll(ctx, objects)
}

// ApplyYAML is like [Sandbox.Apply], for a YAML stream.
func (s *Sandbox) ApplyYAML(ctx context.Context, text string) error {
	objects, err := decode(text)
	if err != nil {
		return err
	}
	return s.applyAll(ctx, objects)
}

// Kubectl runs kubectl in the checkout, as an administrator. It returns all that kubectl
// prints, warnings included.
func (s *Sandbox) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, s.paths["kubectl"], args...)
	command.Dir, command.Stdin = s.Root, strings.NewReader(stdin)
	command.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.state("home")}
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func (s *Sandbox) applyAll(ctx context.Context, objects []manifest) error {
	for _, object := range objects {
		if err := s.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) apply(ctx context.Context, object manifest) error {
	var refusal error
	err := s.await(ctx, func(ctx context.Context) error {
		err := s.defaultNamespace(object)
		if err == nil {
			err = s.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("sandbox"), client.ForceOwnership)
		}
		// The API server takes a moment to learn of a new kind, and of a webhook's CA.
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || apierrors.IsInternalError(err) {
			return err
		}
		refusal = err
		return nil
	})
	if err := errors.Join(err, refusal); err != nil {
		return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

func (s *Sandbox) defaultNamespace(object manifest) error {
	namespaced, err := s.client.IsObjectNamespaced(object)
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	return err
}

// ensure applies the manifests that are new to this sandbox, or whose object is gone.
// Starting a sandbox again so writes nothing, and keeps what its user has edited.
func (s *Sandbox) ensure(ctx context.Context, objects []manifest) error {
	for _, object := range objects {
		encoded, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		stamp := s.state("applied", fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, object.GroupVersionKind(), client.ObjectKeyFromObject(object)))))
		digest := fmt.Sprintf("%x", sha256.Sum256(encoded))
		if last, _ := os.ReadFile(stamp); string(last) == digest && s.defaultNamespace(object) == nil {
			live := &metav1.PartialObjectMetadata{}
			live.SetGroupVersionKind(object.GroupVersionKind())
			if s.client.Get(ctx, client.ObjectKeyFromObject(object), live) == nil {
				continue
			}
		}
		if err := s.apply(ctx, object); err != nil {
			return err
		}
		if err := os.WriteFile(stamp, []byte(digest), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// await calls check until it succeeds. It gives up if a process dies, or after startTimeout.
func (s *Sandbox) await(ctx context.Context, check func(context.Context) error) error {
	deadline := time.After(startTimeout)
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if died := s.Died(); died != nil {
			return died
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-deadline:
			return fmt.Errorf("after %s: %w", startTimeout, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// read returns the manifests in files and folders, with the sandbox's
// variables filled in.
func (s *Sandbox) read(paths ...string) ([]manifest, error) {
	variables := strings.NewReplacer("${GITEA_URL}", s.Gitea.URL, "${GITEA_TOKEN}", s.Gitea.Token,
		"${HARBOR_URL}", s.Harbor.URL, "${HARBOR_USER}", s.Harbor.User, "${HARBOR_PASSWORD}", s.Harbor.Password)
	var objects []manifest
	for _, path := range paths {
		files, err := s.files(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			found, err := decode(variables.Replace(string(content)))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

// files returns path, or the YAML files in it if it is a folder.
func (s *Sandbox) files(path string) ([]string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Root, path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		files = append(files, filepath.Join(path, entry.Name()))
	}
	return slices.DeleteFunc(files, func(file string) bool { return filepath.Ext(file) != ".yaml" }), err
}

func decode(text string) ([]manifest, error) {
	var objects []manifest
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object manifest
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}
