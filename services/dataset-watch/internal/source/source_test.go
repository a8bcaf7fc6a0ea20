package source

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	fluid "quintet.dev/api/fluid/v1alpha1"
)

var policy = Policy{LocalRoots: []string{"/mnt"}}

func dataset(t *testing.T, spec string) *fluid.Dataset {
	t.Helper()
	d := &fluid.Dataset{}
	d.Name = "self"
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &d.Spec)).To(Succeed())
	return d
}

func one(mountPoint, options string) string {
	return fmt.Sprintf("mounts: [{mountPoint: %q, options: {%s}}]", mountPoint, options)
}

func build(t *testing.T, spec string) *Tree {
	t.Helper()
	tree, err := Build("t", dataset(t, spec).Spec.Mounts, policy)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return tree
}

// render shows a tree on one line, without its hash.
func render(tree *Tree) string {
	return strings.NewReplacer(tree.Name, "T", "\n", "; ", " = ", "=", "no_check_bucket = true\n", "").Replace(tree.Remote + " " + strings.TrimSpace(tree.Text()))
}

func TestEachSourceBecomesARemote(t *testing.T) {
	for name, tc := range map[string]struct{ spec, want string }{
		"a public bucket at Amazon": {one("s3://b", ""), "T:b/ [T]; provider=AWS; type=s3"},
		"Alluxio's names": {one("s3://b//p/", "aws.accessKeyId: K, aws.secretKey: S, alluxio.underfs.s3.endpoint: 'http://h:9', alluxio.underfs.s3.region: r"),
			"T:b/p/ [T]; access_key_id=K; endpoint=http://h:9; provider=Other; region=r; secret_access_key=S; type=s3"},
		"Hadoop's names": {one("s3a://b/p", "fs.s3a.access.key: K, fs.s3a.secret.key: S, fs.s3a.path.style.access: 'false'"),
			"T:b/p/ [T]; access_key_id=K; force_path_style=false; provider=AWS; secret_access_key=S; type=s3"},
		"Alibaba":               {one("oss://b", "fs.oss.endpoint: h"), "T:b/ [T]; endpoint=h; provider=Alibaba; type=s3"},
		"Huawei":                {one("obs://b", "fs.obs.endpoint: h"), "T:b/ [T]; endpoint=h; provider=HuaweiOBS; type=s3"},
		"Tencent, by region":    {one("cosn://b", "fs.cosn.bucket.region: r"), "T:b/ [T]; endpoint=cos.r.myqcloud.com; provider=TencentCOS; region=r; type=s3"},
		"a provider of its own": {one("s3://b", "rclone.provider: Minio, rclone.endpoint: h"), "T:b/ [T]; endpoint=h; provider=Minio; type=s3"},
		"a web folder":          {one("https://h/a b", ""), "T: [T]; type=http; url=https://h/a%20b/"},
		"WebDAV":                {one("webdavs://h/d/", "token: X"), "T: [T]; bearer_token=X; type=webdav; url=https://h/d/"},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(render(build(t, tc.spec))).To(Equal(tc.want)) })
	}
}

func TestMountsMakeOneTree(t *testing.T) {
	for paths, want := range map[string]string{
		"/a":         "[T]; type=combine; upstreams=a=T-m0:b/",
		"/b c,/a":    `[T]; type=combine; upstreams=a=T-m1:b/ "b c=T-m0:b/"`,
		"/a/b,/a/c/": "[T-0]; type=combine; upstreams=b=T-m0:b/ c=T-m1:b/; [T]; type=combine; upstreams=a=T-0:",
		"/,/a":       "[T-inner]; type=combine; upstreams=a=T-m1:b/; [T]; type=union; upstreams=T-inner: T-m0:b/",
		"/a,/a/b":    "[T-0]; type=union; upstreams=T-0-inner: T-m0:b/; [T]; type=combine; upstreams=a=T-0:",
	} {
		var mounts []string
		for path := range strings.SplitSeq(paths, ",") {
			mounts = append(mounts, fmt.Sprintf("{mountPoint: 's3://b', path: %q}", path))
		}
		NewWithT(t).Expect(render(build(t, "mounts: ["+strings.Join(mounts, ",")+"]"))).To(And(HavePrefix("T: "), HaveSuffix(want)), paths)
	}
}

// The name is the cache's folder on every node, so an upgrade must keep it.
func TestTheCacheFollowsTheSourceAndNotTheKey(t *testing.T) {
	g, name := NewWithT(t), build(t, one("s3://b/p", "")).Name
	g.Expect(name).To(Equal("t-bfbfc9bd6def"))
	g.Expect(build(t, one("s3://b/p/", "aws.accessKeyId: K, aws.secretKey: S")).Name).To(Equal(name))
	g.Expect(build(t, one("s3://b/q", "")).Name).NotTo(Equal(name))
	g.Expect(build(t, one("s3://b/p", "rclone.endpoint: h")).Name).NotTo(Equal(name))
}

// The fingerprint is in the FUSE pods' template, so an upgrade must keep it.
func TestFingerprint(t *testing.T) {
	g, spec := NewWithT(t), one("s3://b", "")
	plain := Fingerprint(dataset(t, spec))
	g.Expect(plain).To(Equal("51bab63aed2b"))
	g.Expect(Fingerprint(dataset(t, spec+", sharedOptions: {}, placement: Shared"))).To(Equal(plain))
	for _, edit := range []string{"sharedOptions: {a: b}", "sharedEncryptOptions: [{name: a}]", "accessModes: [ReadWriteMany]"} {
		g.Expect(Fingerprint(dataset(t, spec+", "+edit))).NotTo(Equal(plain), edit)
	}
}

func TestRefusalsNameTheField(t *testing.T) {
	const writable = "accessModes: [ReadWriteMany], "
	for name, tc := range map[string]struct{ spec, field, cure string }{
		"no mount":                {"", "", "at least one"},
		"another scheme":          {one("hdfs://h/p", ""), "[0].mountPoint", "ThinRuntime with a profile"},
		"a remote for a bucket":   {one("s3://:local:/etc", ""), "[0].mountPoint", "s3://BUCKET"},
		"a section in a path":     {one("s3://b/\n[x]", ""), "[0].mountPoint", "line break"},
		"a password in a URL":     {one("https://u:SECRET@h/", ""), "[0].mountPoint", "encryptOptions"},
		"a relative host path":    {one("local://mnt/a", ""), "[0].mountPoint", "local:///mnt/a"},
		"a root's namesake":       {one("local:///mnt2", ""), "[0].mountPoint", "--local-roots"},
		"a way out of a root":     {one("local:///mnt/../etc", ""), "[0].mountPoint", `".."`},
		"a way out of a claim":    {one("pvc://c/../x", ""), "[0].mountPoint", `".."`},
		"its own claim":           {one("pvc://self", ""), "[0].mountPoint", "own claim"},
		"a command":               {one("webdav://h", "rclone.bearer_token_command: id"), "[0].options[rclone.bearer_token_command]", "no such option"},
		"a socket":                {one("webdav://h", "rclone.unix_socket: /s"), "[0].options[rclone.unix_socket]", "no such option"},
		"a file":                  {one("s3://b", "rclone.shared_credentials_file: /f"), "[0].options[rclone.shared_credentials_file]", "no such option"},
		"another backend":         {one("s3://b", "rclone.type: local"), "[0].options[rclone.type]", "no such option"},
		"following links":         {one("pvc://c", "rclone.copy_links: 'true'"), "[0].options[rclone.copy_links]", "no such option"},
		"the node's role":         {one("s3://b", "rclone.env_auth: 'True'"), "[0].options[rclone.env_auth]", "administrator"},
		"the role, from a Secret": {"mounts: [{mountPoint: 's3://b', encryptOptions: [{name: rclone.env_auth}]}]", "[0].encryptOptions[rclone.env_auth]", "administrator"},
		"a second line":           {one("webdav://h", `password: "SECRET\ntype = local"`), "[0].options[password]", "line break"},
		"a variable":              {one("webdav://h", "user: '%(pass)s'"), "[0].options[user]", "another value"},
		"a bad size":              {one("s3://b", "rclone.chunk_size: big"), "[0].options[rclone.chunk_size]", "64Mi"},
		"two endpoints":           {one("s3://b", "fs.s3.endpoint: a, fs.s3a.endpoint: b"), "[0].options[fs.s3a.endpoint]", "remove one"},
		"half a key pair":         {one("s3://b", "aws.secretKey: SECRET"), "[0]", "both"},
		"no server":               {one("oss://b", ""), "[0]", "rclone.endpoint"},
		"an upstream in a path":   {"mounts: [{mountPoint: 's3://b', path: 'a=/etc'}]", "[0].path", "equals"},
		"one place twice":         {"mounts: [{mountPoint: 's3://b', name: a}, {mountPoint: 's3://c', path: /a/}]", "[1].path", "its own"},
		"writes to the web":       {writable + one("http://h", ""), "[0].mountPoint", "ReadOnlyMany"},
		"writes to a part":        {writable + "mounts: [{mountPoint: 's3://b', name: a}, {mountPoint: 's3://c', name: c, readOnly: true}]", "[1].readOnly", "ReadOnlyMany"},
		"writes to a union":       {writable + "mounts: [{mountPoint: 's3://b'}, {mountPoint: 's3://c', name: c}]", "[1].path", "ReadOnlyMany"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Check(dataset(t, tc.spec), policy).Errors).To(ConsistOf(And(
				HaveField("Field", "spec.mounts"+tc.field), MatchError(And(ContainSubstring(tc.cure), Not(ContainSubstring("SECRET")))))))
		})
	}
}

func TestNoVariableSpansTwoPartsOfATree(t *testing.T) {
	for at, mounts := range map[string]string{
		"[0].path":       "{name: 'a%(x', mountPoint: 's3://b/p)s=/folder'}",
		"[0].mountPoint": "{name: a, mountPoint: 's3://b/%(x'}, {name: 'c)s', mountPoint: 's3://b'}",
	} {
		g, d := NewWithT(t), dataset(t, "mounts: ["+mounts+"]")
		g.Expect(Check(d, policy).Errors).To(ConsistOf(HaveField("Field", "spec.mounts"+at)))
		g.Expect(Build("t", d.Spec.Mounts, policy)).Error().To(MatchError(ContainSubstring("cannot hold %(")))
	}
}

func TestWarnings(t *testing.T) {
	for name, tc := range map[string]struct {
		spec string
		want []string
	}{
		"an engine's tuning":        {one("s3://b", "alluxio.user.x: a, fs.oss.y: b"), []string{"spec.mounts[0].options[alluxio.user.x]", "spec.mounts[0].options[fs.oss.y]"}},
		"a secret in the open":      {one("webdav://h", "password: p"), []string{"spec.mounts[0].options[password]"}},
		"a shared option of nobody": {one("http://h", "") + ", sharedOptions: {user: u}", []string{"spec.sharedOptions[user]"}},
		"shared keys for one of two": {"mounts: [{mountPoint: 's3://b', name: a}, {mountPoint: 'http://h', name: b}], " +
			"sharedEncryptOptions: [{name: aws.accessKeyId}, {name: aws.secretKey}, {name: fs.s3.endpoint}]", nil},
		"the node's role, where allowed": {one("s3://b", "rclone.env_auth: 'true'"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, report := NewWithT(t), Check(dataset(t, tc.spec), Policy{AllowEnvAuth: true})
			var fields []string
			for _, warning := range report.Warnings {
				fields = append(fields, strings.Split(warning, ": ")[0])
			}
			g.Expect(report.Errors).To(BeEmpty())
			g.Expect(fields).To(Equal(tc.want))
		})
	}
}

// Admission must not pass what the pod, which sees only merged options, will refuse.
func TestASharedOptionIsOverriddenUnderItsOwnNameOnly(t *testing.T) {
	g, shared := NewWithT(t), ", sharedOptions: {fs.s3.endpoint: a}"
	g.Expect(Check(dataset(t, one("s3://b", "fs.s3.endpoint: b")+shared), policy).Errors).To(BeEmpty())
	g.Expect(Check(dataset(t, one("s3://b", "rclone.endpoint: b")+shared), policy).Errors).To(ConsistOf(MatchError(ContainSubstring("spec.sharedOptions[fs.s3.endpoint]"))))
}

// https://github.com/fluid-cloudnative/fluid/issues/4252
func TestOneMountsOptionsDoNotReachAnother(t *testing.T) {
	tree := build(t, "mounts: [{mountPoint: 's3://b', name: a, options: {rclone.region: r}}, {mountPoint: 's3://c', name: c}]")
	NewWithT(t).Expect(tree.Sections[:2]).To(HaveExactElements(HaveField("Keys", HaveKey("region")), HaveField("Keys", Not(HaveKey("region")))))
}

func TestVolumes(t *testing.T) {
	g := NewWithT(t)
	spec := "mounts: [{mountPoint: 'local:///mnt/a/', name: a}, {mountPoint: 'pvc://c/x/y', name: b}, {mountPoint: 'pvc://c/x/y', name: c}]"
	volumes := Check(dataset(t, spec), policy).Volumes
	g.Expect(volumes).To(HaveExactElements(HaveField("HostPath", "/mnt/a"), And(HaveField("Claim", "c"), HaveField("SubPath", "x/y"))))
	g.Expect(volumes).To(HaveEach(HaveField("ReadOnly", true)))
	g.Expect(build(t, spec).Sources[1].Remote).To(HaveSuffix(":" + volumes[1].MountPath + "/"))
	g.Expect(Check(dataset(t, spec+", accessModes: [ReadWriteOnce]"), policy).Volumes).To(HaveEach(HaveField("ReadOnly", false)))
	g.Expect(CheckMount(field.NewPath("to"), fluid.Mount{MountPoint: "local:///etc"}, policy).Errors).To(ConsistOf(HaveField("Field", "to.uri")))
}

func TestMountFlags(t *testing.T) {
	g, at := NewWithT(t), field.NewPath("options")
	flags, errs := MountFlags(at, map[string]string{"dir_cache_time": "1h", "ro": "", "allow_other": "", "read-only": "false"})
	g.Expect(errs).To(BeEmpty())
	g.Expect(flags).To(Equal([]string{"--dir-cache-time=1h", "--read-only=true"}))
	for name, value := range map[string]string{"rc-no-auth": "", "password-command": "id", "option": "suid", "transfers": "1,dev", "log-level": "DEBUG"} {
		_, errs := MountFlags(at, map[string]string{name: value})
		g.Expect(errs).To(ConsistOf(HaveField("Field", "options["+name+"]")))
	}
}
