// Package source turns a Dataset's mounts into rclone remotes, and says what it refuses.
//
// It is pure, so that admission, the controllers and the pods that run rclone agree.
// rclone runs privileged and ignores keys that it does not know, so every option passes
// an allow-list here. No message holds an option's value, which may be a secret.
package source

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// VolumeRoot is where a pod that runs rclone has the folders of local:// and pvc:// mounts.
const VolumeRoot = "/sources"

const (
	backendS3     = "s3"
	backendHTTP   = "http"
	backendWebDAV = "webdav"
	backendLocal  = "local"
)

// Policy is what the service's operator allows.
type Policy struct {
	// LocalRoots are the folders of a node under which local:// may point.
	LocalRoots []string
	// AllowEnvAuth lets a source use the credentials of the pod or its node.
	AllowEnvAuth bool
}

// Volume is a folder that the pod must be given: a HostPath, or a Claim with its SubPath.
type Volume struct {
	Name, MountPath string
	HostPath        string
	Claim, SubPath  string
	ReadOnly        bool
}

type scheme struct{ backend, provider string }

var schemes = map[string]scheme{
	"s3": {backendS3, "AWS"}, "s3a": {backendS3, "AWS"},
	"oss": {backendS3, "Alibaba"}, "cos": {backendS3, "TencentCOS"}, "cosn": {backendS3, "TencentCOS"}, "obs": {backendS3, "HuaweiOBS"},
	"http": {backend: backendHTTP}, "https": {backend: backendHTTP},
	"webdav": {backend: backendWebDAV}, "webdavs": {backend: backendWebDAV},
	"local": {backend: backendLocal}, "pvc": {backend: backendLocal},
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Served reports whether the built-in profile knows the scheme of a mount point.
func Served(mountPoint string) bool {
	name, _, found := strings.Cut(mountPoint, "://")
	_, known := schemes[name]
	return found && known
}

// leaf is one mount, understood.
type leaf struct {
	at       *field.Path
	scheme   scheme
	root     string // within the backend
	place    string // within the Dataset
	readOnly bool
	keys     map[string]string
	volume   *Volume
}

// parse understands a mount point. Its error is the cure.
func parse(mountPoint string) (*leaf, error) {
	if !Served(mountPoint) {
		return nil, fmt.Errorf("the built-in profile serves only %s://; use one of them, or a ThinRuntime with a profile for this source",
			strings.Join(slices.Sorted(maps.Keys(schemes)), "://, "))
	}
	if err := checkPart(mountPoint); err != nil {
		return nil, err
	}
	name, rest, _ := strings.Cut(mountPoint, "://")
	if slices.Contains(strings.Split(rest, "/"), "..") {
		return nil, fmt.Errorf("write the path without %q", "..")
	}
	l := &leaf{scheme: schemes[name], keys: map[string]string{"type": schemes[name].backend}}
	first, sub, _ := strings.Cut(rest, "/")
	sub = strings.Trim(path.Clean("/"+sub), "/")

	switch l.scheme.backend {
	case backendS3:
		if !bucketName.MatchString(first) {
			return nil, fmt.Errorf("write %s://BUCKET/PREFIX, and give the server and the keys as options", name)
		}
		// Without the slash rclone asks whether this is an object, and exits if the server is down.
		l.root = path.Join(first, sub) + "/"
	case backendLocal:
		id := digest(mountPoint)
		l.volume = &Volume{Name: "source-" + id, MountPath: path.Join(VolumeRoot, id)}
		l.root, l.keys["links"] = l.volume.MountPath+"/", "true"
		switch {
		case name == "local" && first == "":
			l.volume.HostPath = "/" + sub
		case name == "local":
			return nil, fmt.Errorf("write local:///%s, with three slashes", rest)
		case len(validation.IsDNS1123Subdomain(first)) > 0:
			return nil, fmt.Errorf("write %s://CLAIM or %[1]s://CLAIM/FOLDER", name)
		default:
			l.volume.Claim, l.volume.SubPath = first, sub
		}
	default:
		address, err := url.Parse(strings.Replace(name, "webdav", "http", 1) + "://" + rest)
		if err != nil || address.Hostname() == "" || address.User != nil || strings.ContainsAny(rest, "?#") {
			return nil, fmt.Errorf("write %s://HOST/FOLDER, with no query, and give credentials as encryptOptions", name)
		}
		l.keys["url"] = strings.TrimSuffix(address.String(), "/") + "/"
	}
	return l, nil
}

var variable = regexp.MustCompile(`%\([^)]+\)s`)

// checkText refuses what rclone's config file would not give back as it was written.
func checkText(text string) error {
	switch {
	case strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("remove the line break or other control character")
	case strings.TrimSpace(text) != text:
		return errors.New("remove the space at its start or end")
	case strings.HasPrefix(text, "`"), strings.HasPrefix(text, `"""`), variable.MatchString(text):
		return fmt.Errorf("rclone's configuration cannot hold a leading ` or %s, or %%(NAME)s; choose another value", `"""`)
	}
	return nil
}

// checkPart is checkText for text that shares a value of the config file with other text. A
// variable could open in one part and close in a later one. rclone would drop all between
// them, the remote's name too, and take what is left for a folder of its own container.
func checkPart(text string) error {
	if strings.Contains(text, "%(") {
		return errors.New("rclone's configuration cannot hold %( here; choose another path")
	}
	return checkText(text)
}

// placeOf returns where a mount appears in its Dataset.
func placeOf(name, at string) (string, error) {
	place := cmp.Or(at, name)
	if strings.ContainsAny(place, "=`\"") || slices.Contains(strings.Split(place, "/"), "..") {
		return "", errors.New("choose a path without equals signs, quotation marks and steps to a parent folder")
	}
	return path.Join("/", place), checkPart(place)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// isUnder reports whether a clean path is root or lies beneath it.
func isUnder(file, root string) bool {
	return strings.HasPrefix(file+"/", strings.TrimSuffix(path.Clean(root), "/")+"/")
}
