package plan

import (
	"regexp"
	"slices"
	"strings"
	"time"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/ignition"
	"quintet.dev/services/aws-pools/internal/resource"
	"quintet.dev/shared/condition"
)

// BucketsAnnotation lists, as JSON, the buckets that may hold objects of the pool, so that
// they can be deleted once the spec or the cluster no longer names the bucket.
const BucketsAnnotation = "quintet.dev/ignition-buckets"

const (
	formatIgnition = "ignition"
	// rewriteAge is half the age at which the rule that Cluster API Provider AWS puts on its bucket deletes an object.
	rewriteAge = 12 * time.Hour
	// Each renewal of a presigned URL makes a template version, and S3 honours none for over a week.
	shortestPresign, longestPresign = time.Minute, 7 * 24 * time.Hour
)

// Stored is bootstrap data that is kept in S3.
type Stored struct {
	Bucket, Key string
	// Presign is the life of a presigned URL. With none, instances fetch by their own role.
	Presign time.Duration
	// Stub is the user data, but for the URL if that is presigned.
	Stub ignition.Stub
}

// ObjectPrefix starts the key of each object of a template.
func ObjectPrefix(template string) string { return "machine-pool/" + template + "/" }

// UsesBucket reports whether the spec sends bootstrap data in Ignition's format through S3.
func UsesBucket(pool *infrav1.AWSMachinePool) bool {
	return pool.Spec.Ignition != nil && pool.Spec.Ignition.StorageType != infrav1.IgnitionStorageUnencryptedUserData
}

// stored returns nil if the bootstrap data is itself the user data.
func stored(in Inputs) (*Stored, error) {
	if !UsesBucket(in.Pool) || in.Bootstrap.Format != formatIgnition {
		return nil, nil
	}
	const otherwise = "set spec.ignition.storageType to UnencryptedUserData"
	bucket, spec := in.Parent.Spec.S3Bucket, in.Pool.Spec.Ignition
	switch {
	case in.Parent.EKS():
		return nil, condition.Invalid("NoBucket", "spec.ignition asks for the cluster's bucket, and a cluster on EKS has none; %s", otherwise)
	case bucket == nil || bucket.Name == "":
		return nil, condition.Invalid("NoBucket", "spec.ignition asks for the cluster's bucket, and %s has no spec.s3Bucket; add one, or %s", in.Parent, otherwise)
	}
	s := &Stored{Bucket: bucket.Name, Key: ObjectPrefix(in.Pool.Name) + in.Bootstrap.Hash}
	if text := infrav1.Duration(bucket.PresignedURLDuration); text != "" {
		var err error
		if s.Presign, err = text.Parse(); err != nil || s.Presign < shortestPresign || s.Presign > longestPresign {
			return nil, condition.Invalid("BadDuration", "%s has spec.s3Bucket.presignedURLDuration %q; use from 1m to 168h", in.Parent, text)
		}
	}

	s.Stub = ignition.Stub{Version: ignition.FullVersion(spec.Version), Source: "s3://" + s.Bucket + "/" + s.Key}
	if p := spec.Proxy; p != nil && ignition.HasFetchOptions(spec.Version) && len(p.HTTPProxy+p.HTTPSProxy)+len(p.NoProxy) > 0 {
		s.Stub.Proxy = ignition.Proxy{HTTP: p.HTTPProxy, HTTPS: p.HTTPSProxy, NoProxy: p.NoProxy}
	}
	if spec.TLS != nil && ignition.HasFetchOptions(spec.Version) {
		s.Stub.CertificateAuthorities = spec.TLS.CertificateAuthorities
	}
	if size := len(s.Stub.Encode()); size > maxUserData {
		return nil, condition.Invalid("BootstrapDataTooLarge",
			"spec.ignition makes %d bytes of user data, and EC2 takes %d; give spec.ignition.tls.certificateAuthorities by address rather than as data", size, maxUserData)
	}
	return s, nil
}

// Buckets returns the buckets in which to look for the pool's objects. Stored may be nil.
func Buckets(pool *infrav1.AWSMachinePool, stored *Stored) []string {
	buckets := recordedNames(pool.Annotations[BucketsAnnotation])
	if stored != nil {
		buckets = append(buckets, stored.Bucket)
	}
	return set(buckets)
}

var dataHash = regexp.MustCompile(`^[0-9a-f]{64}$`)

// BootstrapObjects returns those of the objects that are named as a template's bootstrap data.
func BootstrapObjects(template string, objects []resource.Object) []resource.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o resource.Object) bool {
		hash, ok := strings.CutPrefix(o.Key, ObjectPrefix(template))
		return !ok || !dataHash.MatchString(hash)
	})
}

// stubCauses is [VersionCauses] where the user data is a stub, which is compared by meaning.
func (s *Step) stubCauses(want Wanted, seen Seen) []string {
	latest, data := seen.Template.Latest(), want.Template
	data.UserDataHash = latest.Data.UserDataHash
	causes := VersionCauses(seen.Template, data, s.Description)
	stored, stub := want.Stored, latest.Stub
	switch {
	case stub == nil || !stub.SameOptions(stored.Stub) || !stub.Fetches(stored.Bucket, stored.Key, stored.Presign > 0):
		return append(causes, "user data")
	// A URL has a shorter life than was asked for if the credentials that signed it end sooner.
	case stored.Presign > 0 && (stub.Life > stored.Presign || s.due(stub.Signed.Add(stub.Life/2), seen.Now)):
		return append(causes, "the presigned URL is renewed")
	}
	return causes
}

// due reports whether a time has come, and if not, asks to be woken then.
func (s *Step) due(at, now time.Time) bool {
	wait := at.Sub(now)
	if wait > 0 && (s.WakeAfter == 0 || wait < s.WakeAfter) {
		s.WakeAfter = wait
	}
	return wait <= 0
}

func (s *Step) planObjects(pool *infrav1.AWSMachinePool, want Wanted, seen Seen) {
	var holding []string
	s.PutObject = want.Stored != nil
	for _, object := range BootstrapObjects(want.Name, seen.Objects) {
		holding = append(holding, object.Bucket)
		switch {
		case want.Stored != nil && object.Bucket == want.Stored.Bucket && object.Key == want.Stored.Key:
			s.PutObject = s.due(object.Written.Add(rewriteAge), seen.Now)
		// Until the wanted version is seen, the versions that were read may lack the one in use.
		case !s.templateCalls() && !slices.ContainsFunc(seen.Template.Versions, func(v resource.Version) bool { return fetches(v, object) }):
			s.DeleteObjects = append(s.DeleteObjects, object)
		}
	}

	recorded := recordedNames(pool.Annotations[BucketsAnnotation])
	if want.Stored != nil {
		holding = append(holding, want.Stored.Bucket)
	}
	if holding = set(holding); !slices.Equal(holding, recorded) {
		s.Before[BucketsAnnotation] = mustJSON(append([]string{}, holding...))
	}
}

func fetches(v resource.Version, object resource.Object) bool {
	return v.Stub != nil && (v.Stub.Fetches(object.Bucket, object.Key, false) || v.Stub.Fetches(object.Bucket, object.Key, true))
}
