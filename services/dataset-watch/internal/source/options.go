package source

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	rclonePrefix = "rclone."
	// KeyPassword is the one key whose value rclone wants obscured.
	KeyPassword = "pass"
)

// rule checks a value. Its error is the cure.
type rule func(value string) error

func matching(pattern, cure string) rule {
	expression := regexp.MustCompile(`^(` + pattern + `)$`)
	return func(value string) error {
		if !expression.MatchString(value) {
			return errors.New(cure)
		}
		return nil
	}
}

func oneOf(values ...string) rule {
	return matching(strings.Join(values, "|"), "give one of "+strings.Join(values, ", "))
}

var (
	text     rule = func(string) error { return nil }
	boolean       = matching(`true|false|True|False`, "give true or false")
	number        = matching(`\d{1,9}`, "give a whole number")
	size          = matching(`off|\d+(\.\d+)?(B|(?i:[KMGTP](i|iB)?))?`, "give a size such as 64Mi")
	duration      = matching(`0|(\d+(\.\d+)?(ms|s|m|h))+|\d+[dwy]`, "give a duration such as 90s or 1h")
	mode          = matching(`0?[0-7]{3}`, "give an octal mode such as 0644")
	word          = matching(`[A-Za-z0-9_.-]+`, "give letters, digits, dots and hyphens only")
)

func endpoint(value string) error {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	address, err := url.Parse(value)
	if err != nil || address.Hostname() == "" || address.User != nil || (address.Scheme != "http" && address.Scheme != "https") {
		return errors.New("give HOST, http://HOST or https://HOST, with no credentials")
	}
	return nil
}

// allowed are each backend's keys that neither run a command nor name a file or socket.
var allowed = map[string]map[string]rule{
	backendS3: {
		"access_key_id": text, "secret_access_key": text, "session_token": text, "env_auth": boolean,
		"provider": word, "endpoint": endpoint, "region": word, "location_constraint": word, "force_path_style": boolean,
		"acl": word, "storage_class": word, "requester_pays": boolean, "v2_auth": boolean,
		"server_side_encryption": text, "sse_kms_key_id": text, "sse_customer_algorithm": word, "sse_customer_key_base64": text,
		"chunk_size": size, "upload_cutoff": size, "upload_concurrency": number, "list_chunk": number, "list_version": oneOf("0", "1", "2"),
		"no_check_bucket": boolean, "no_head": boolean, "disable_checksum": boolean, "disable_http2": boolean,
		"directory_markers": boolean, "use_dual_stack": boolean, "use_accelerate_endpoint": boolean,
	},
	backendHTTP:   {"headers": text, "no_head": boolean, "no_slash": boolean, "no_escape": boolean},
	backendWebDAV: {"user": text, KeyPassword: text, "bearer_token": text, "vendor": word, "headers": text},
	backendLocal:  {"one_file_system": boolean, "no_check_updated": boolean},
}

// secretKeys have values that no message or log may show.
var secretKeys = []string{
	"access_key_id", "secret_access_key", "session_token", "sse_customer_key_base64", KeyPassword, "bearer_token", "headers",
}

// aliases are the names that Fluid's engines and Hadoop have for rclone's keys.
var aliases = map[string]map[string][]string{
	backendS3: {
		"access_key_id": {"aws.accessKeyId", "fs.s3.accessKeyId", "fs.oss.accessKeyId", "fs.cos.accessKeyId", "fs.obs.accessKeyId",
			"fs.cosn.userinfo.secretId", "fs.s3a.access.key"},
		"secret_access_key": {"aws.secretKey", "fs.s3.accessKeySecret", "fs.oss.accessKeySecret", "fs.cos.accessKeySecret", "fs.obs.accessKeySecret",
			"fs.cosn.userinfo.secretKey", "fs.s3a.secret.key"},
		"endpoint": {"alluxio.underfs.s3.endpoint", "fs.s3.endpoint", "fs.oss.endpoint", "fs.cos.endpoint", "fs.obs.endpoint", "fs.s3a.endpoint"},
		"region": {"alluxio.underfs.s3.region", "alluxio.underfs.s3.endpoint.region", "fs.s3.region", "fs.cosn.bucket.region",
			"fs.s3a.endpoint.region"},
		"force_path_style": {"alluxio.underfs.s3.disable.dns.buckets", "fs.s3a.path.style.access"},
	},
	backendWebDAV: {"user": {"user"}, KeyPassword: {"password"}, "bearer_token": {"token"}},
}

// keyOf returns a backend's key for an option, or "".
func keyOf(backend, name string) string {
	if key, ok := strings.CutPrefix(name, rclonePrefix); ok && allowed[backend][key] != nil {
		return key
	}
	for key, names := range aliases[backend] {
		if slices.Contains(names, name) {
			return key
		}
	}
	return ""
}

// option is a mount's option, and where it was written.
type option struct {
	at    *field.Path
	value string
	// hidden says that the value is in a Secret, and not known here.
	hidden bool
	shared bool
}

// unknown stands for a value that is in a Secret.
const unknown = "hidden"

// configure sets a leaf's keys from its options.
func (r *Report) configure(l *leaf, options map[string]option, policy Policy) {
	from := map[string]option{}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		given, key := options[name], keyOf(l.scheme.backend, name)
		if key == "" {
			r.stray(l, name, given)
			continue
		}
		if given.hidden {
			given.value = unknown
		} else if err := errors.Join(checkText(given.value), allowed[l.scheme.backend][key](given.value)); err != nil {
			r.refuse(given.at, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
			continue
		} else if slices.Contains(secretKeys, key) && key != "headers" && key != "access_key_id" {
			r.warn(given.at, "anyone who can read this object can read this secret; move it to encryptOptions")
		}
		if on, _ := strconv.ParseBool(given.value); key == "env_auth" && (on || given.hidden) && !policy.AllowEnvAuth {
			r.refuse(given.at, "the service does not allow the credentials of a pod or node; give keys in encryptOptions, or ask its administrator")
			continue
		}
		if earlier, twice := from[key]; twice && earlier.value != given.value && !earlier.hidden && !given.hidden {
			r.refuse(given.at, "it sets the same thing as %s to another value; remove one, or use the same name to override a shared option", earlier.at)
		}
		from[key], l.keys[key] = given, given.value
	}
	if l.scheme.backend == backendS3 {
		r.completeS3(l)
	}
}

// stray deals with an option that means nothing to a leaf's backend.
func (r *Report) stray(l *leaf, name string, given option) {
	forAnother := slices.ContainsFunc(slices.Collect(maps.Keys(allowed)), func(backend string) bool { return keyOf(backend, name) != "" })
	switch {
	case given.shared && forAnother:
		// Check warns if no mount at all takes it.
	case forAnother, strings.HasPrefix(name, "alluxio."), strings.HasPrefix(name, "fs."):
		r.warn(given.at, "the built-in profile ignores this option here")
	default:
		r.refuse(given.at, "the built-in profile has no such option for this source; remove it, or use %sKEY with one of %s",
			rclonePrefix, strings.Join(slices.Sorted(maps.Keys(allowed[l.scheme.backend])), ", "))
	}
}

// completeS3 picks the provider, and the endpoint where a region tells it.
func (r *Report) completeS3(l *leaf) {
	keys, provider := l.keys, l.scheme.provider
	if (keys["access_key_id"] == "") != (keys["secret_access_key"] == "") {
		r.refuse(l.at, "it has half of a key pair; give both aws.accessKeyId and aws.secretKey, or neither for a public bucket")
	}
	domain := map[string]string{"Alibaba": "oss-%s.aliyuncs.com", "TencentCOS": "cos.%s.myqcloud.com", "HuaweiOBS": "obs.%s.myhuaweicloud.com"}[provider]
	switch {
	case provider == "AWS" && keys["endpoint"] != "":
		provider = "Other"
	case provider == "AWS" || keys["endpoint"] != "":
	case keys["region"] != "":
		keys["endpoint"] = fmt.Sprintf(domain, strings.TrimPrefix(keys["region"], "oss-"))
	default:
		// rclone would send the keys to Amazon.
		r.refuse(l.at, "it names no server; set the option rclone.endpoint or rclone.region")
	}
	if keys["provider"] == "" {
		keys["provider"] = provider
	}
	// A Dataset names a bucket that exists, and keys seldom have the right to make one.
	if keys["no_check_bucket"] == "" {
		keys["no_check_bucket"] = "true"
	}
}

// mountFlags are the flags of rclone's mount that fuse.options may set.
var mountFlags = map[string]rule{
	"attr-timeout": duration, "dir-cache-time": duration, "vfs-cache-max-age": duration, "vfs-cache-poll-interval": duration,
	"vfs-write-back": duration, "timeout": duration, "contimeout": duration,
	"buffer-size": size, "max-read-ahead": size, "vfs-read-ahead": size, "vfs-read-chunk-size": size, "vfs-read-chunk-size-limit": size,
	"vfs-cache-min-free-space": size, "bwlimit": size,
	"vfs-read-chunk-streams": number, "transfers": number, "low-level-retries": number, "tpslimit": number,
	"dir-perms": mode, "file-perms": mode, "umask": mode,
	"no-checksum": boolean, "no-modtime": boolean, "default-permissions": boolean, "vfs-case-insensitive": boolean,
	"use-server-modtime": boolean, "vfs-fast-fingerprint": boolean, "read-only": boolean,
	"log-level": oneOf("INFO", "NOTICE", "ERROR"),
}

// MountFlags returns rclone's flags for fuse.options. An option with no value is true.
func MountFlags(at *field.Path, options map[string]string) ([]string, field.ErrorList) {
	var flags []string
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(options)) {
		flag, value := strings.ReplaceAll(name, "_", "-"), options[name]
		if flag == "ro" {
			flag = "read-only"
		}
		if value == "" {
			value = "true"
		}
		check := mountFlags[flag]
		if flag == "allow-other" && value == "true" {
			// It is always set.
			continue
		}
		if check == nil {
			errs = append(errs, field.Forbidden(at.Key(name), "the built-in profile takes only "+strings.Join(slices.Sorted(maps.Keys(mountFlags)), ", ")))
		} else if err := check(value); err != nil {
			errs = append(errs, field.Invalid(at.Key(name), options[name], err.Error()))
		} else if flag != "read-only" || strings.EqualFold(value, "true") {
			// read-only=false must not undo the Dataset's access modes.
			flags = append(flags, "--"+flag+"="+value)
		}
	}
	return flags, errs
}
