package iceberg

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"quintet.dev/api/workspace/v1alpha1"
)

func yield(text string) (Objects, error) {
	config, err := Parse([]byte(text))
	if err != nil {
		return Objects{}, err
	}
	return config.Objects("home")
}

func TestEachSpellingYieldsTheClass(t *testing.T) {
	for _, names := range [][2]string{{"GitlabOptions", "HarborOptions"}, {"Gitlab", "Harbor"}, {"gitlaboptions", "HARBOR"}} {
		g := NewWithT(t)
		o, err := yield(names[0] + `: {Host: git.example.com, port: 8080, USER: root, Password: 0123, Token: "", Version: ee}
` + names[1] + `: {Host: "http://images.example.com:5088/api/v2.0/", User: admin, Password: true}
IntegrateOptions:
- {Pipeline: java, Template: Java Web, CiConfigPath: ci/java.yml}
- {Pipeline: default}`)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(o.Warnings).To(BeEmpty())
		g.Expect(o.Class.Spec).To(Equal(v1alpha1.WorkspaceClassSpec{
			Git: &v1alpha1.GitServer{
				Provider: "GitLab", CreateUsers: true, Connection: v1alpha1.Connection{URL: "http://git.example.com:8080", SecretName: "iceberg-git"},
			},
			// Fault 3: new projects are not public, and no credential is in the class.
			Registry:      &v1alpha1.RegistryServer{Provider: "Harbor", Connection: v1alpha1.Connection{URL: "http://images.example.com:5088", SecretName: "iceberg-registry"}},
			Pipelines:     []v1alpha1.Pipeline{{Name: "java", Template: "Java Web", CIConfigPath: "ci/java.yml"}, {Name: "default"}},
			Environments:  v1alpha1.EnvironmentTemplates{{Name: "fat", Sync: "Once"}, {Name: "sit", Sync: "Once"}, {Name: "uat", Sync: "Once"}},
			UpstreamVhost: true, KubeSphere: &v1alpha1.KubeSphere{Enabled: true},
		}))
		g.Expect(o.Secrets).To(HaveExactElements(
			And(HaveField("Namespace", "home"), HaveField("Name", "iceberg-git"), HaveField("Data", basic("root", "0123"))),
			And(HaveField("Namespace", "home"), HaveField("Name", "iceberg-registry"), HaveField("Data", basic("admin", "true")))))
	}
}

func TestGitLabsAddress(t *testing.T) {
	for settings, want := range map[string]string{
		"Host: git.example.com":                          "http://git.example.com",
		"Host: git.example.com, Port: '443'":             "https://git.example.com:443",
		"Host: 'git.example.com:81', Port: 81":           "http://git.example.com:81",
		"Host: 'https://example.com/git/api/v4/'":        "https://example.com/git",
		"Host: 'https://example.com/git', Port: 8443":    "https://example.com:8443/git",
		"Host: '[2001:db8::1]', Port: 80, Version: null": "http://[2001:db8::1]:80",
	} {
		g := NewWithT(t)
		o, err := yield("Gitlab: {Token: t, " + settings + "}")
		g.Expect(err).NotTo(HaveOccurred(), settings)
		g.Expect(o.Class.Spec.Git.URL).To(Equal(want))
	}
}

func TestATokenIsPreferredAndWhatHasNoEffectIsNamed(t *testing.T) {
	g := NewWithT(t)
	o, err := yield(`{Gitlab: {Host: git, User: root, Password: p, Token: t, Version: CE, Colour: red}, Harbor: null, Jenkins: {},
  IntegrateOptions: [{Pipeline: java, Template: Java Web}, {Pipeline: java, CiConfigPath: second}, {}]}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(o.Secrets).To(ConsistOf(HaveField("Data", map[string][]byte{"token": []byte("t")})))
	g.Expect(o.Class.Spec.Pipelines).To(Equal([]v1alpha1.Pipeline{{Name: "java"}}))
	g.Expect(o.Warnings).To(ConsistOf(HavePrefix("Gitlab.Colour"), HavePrefix("Jenkins"),
		HavePrefix("IntegrateOptions[0].Template"), HavePrefix("IntegrateOptions[1]"), HavePrefix("IntegrateOptions[2]")))
}

func TestABadFileNamesTheFieldAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "names no server",
		"hunter2":                           "the file",
		"Gitlab:\n  Password: *hunter2":     "not valid YAML",
		"Gitlab:\n  Password: @hunter2":     "line 2",
		"Gitlab: hunter2":                   "Gitlab (line 1)",
		"Gitlab: {Password: [hunter2]}":     "Gitlab.Password",
		"Gitlab: {Token: hunter2}":          "GitlabOptions.Host",
		"Gitlab: {Host: g, User: root}":     "give Token",
		"Gitlab: {Host: g, Port: x}":        "GitlabOptions.Port",
		"Gitlab: {Host: 'g:1', Port: 2}":    "another port",
		"Gitlab: {}\nGitlabOptions: {}":     "twice",
		"Harbor: {Host: images}":            "HarborOptions.Host",
		"Harbor: {Host: 'http://images'}":   "give User and Password",
		"IntegrateOptions: {Pipeline: go}":  "give a list",
		"Gitlab: {Host: 'root:hunter2@gt'}": "GitlabOptions.Host",
	} {
		_, err := yield(text)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hunter2")))), text)
	}
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "integrate.yaml")
	var file File
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	file.AddFlag(flags)
	file.path = path
	g.Expect(file.Validate()).To(Succeed())
	g.Expect(file.path).To(BeEmpty())

	g.Expect(flags.Set(flagName, path)).To(Succeed())
	g.Expect(file.Validate()).To(MatchError(And(HavePrefix("--iceberg-config"), ContainSubstring("no such file"))))
	g.Expect(os.WriteFile(path, []byte("Gitlab: {Host: git, Token: t}"), 0o600)).To(Succeed())
	g.Expect(file.Validate()).To(Succeed())
}
