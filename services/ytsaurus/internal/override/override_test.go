package override_test

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/internal/override"
	"quintet.dev/services/ytsaurus/internal/yson"
)

const (
	file      = "ytserver-data-node.yson"
	configMap = "yt-data-node-ssd-config"
	groupKey  = configMap + "--" + file
	generated = `{z=1;m={y=[{d=1;c=2}];x=2}}`
)

func TestApply(t *testing.T) {
	for name, tc := range map[string]struct {
		overrides map[string]string
		want      string
	}{
		"maps merge, and every map is sorted": {map[string]string{file: `{m={w=3u}}`}, `{m={w=3u;x=2;y=[{c=2;d=1}]};z=1}`},
		"a list replaces":                     {map[string]string{file: `{m={y=[7]}}`}, `{m={x=2;y=[7]};z=1}`},
		"a scalar and a map swap":             {map[string]string{file: `{m=5;z={a=1}}`}, `{m=5;z={a=1}}`},
		"a map with attributes replaces":      {map[string]string{file: `{m=<b=1;a=2>{k=1}}`}, `{m=<a=2;b=1>{k=1};z=1}`},
		"and is replaced":                     {map[string]string{file: `{m=<a=2>{k=1}}`, groupKey: `{m={j=1}}`}, `{m={j=1};z=1}`},
		"an entity deletes no key":            {map[string]string{file: `{m=#}`}, `{m=#;z=1}`},
		"the group's key comes last":          {map[string]string{file: `{m=1;z=2}`, groupKey: `{z=3}`}, `{m=1;z=3}`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			want, err := yson.Parse(tc.want)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(override.Apply(tc.overrides, configMap, file, generated)).To(Equal(yson.Format(want)))
		})
	}
}

// Overrides that run under ytsaurus-k8s-operator must give its bytes.
func TestLooseOverrides(t *testing.T) {
	for text, want := range map[string]string{
		`{k={a=1};k={b=2}}`: "{\n    k={\n        b=2;\n        c=3;\n    };\n}",
		`{k=<>{a=1}}`:       "{\n    k=<\n    >\n    {\n        a=1;\n    };\n}",
		`{k="\d\u00e9"}`:    "{\n    k=\"dé\";\n}",
		`#`:                 "{\n    k={\n        c=3;\n    };\n}",
	} {
		NewWithT(t).Expect(override.Apply(map[string]string{file: text}, configMap, file, `{k={c=3}}`)).To(Equal(want), text)
	}
}

func TestAFileWithNoOverrideKeepsItsBytes(t *testing.T) {
	others := map[string]string{"yt-data-node-config--" + file: `{z=2}`, "ytserver-master.yson": `{broken`, file: " \n"}
	NewWithT(t).Expect(override.Apply(others, configMap, file, generated)).To(Equal(generated))
}

// Report 4: an override that changes no value asks for no restart.
func TestEqualValuesAreNoChange(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{`{}`, `{z=1;m={x=2}}`} {
		after, err := override.Apply(map[string]string{file: text}, configMap, file, generated)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(yson.Same(generated, after)).To(BeTrue())
		for _, convert := range []func(string) (string, error){override.ToJSON, override.ToJS, override.ToYAML, override.ToTOML} {
			before, err := convert(generated)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(convert(after)).To(Equal(before))
		}
	}
}

// Report 3: the error names the key and the position.
func TestMalformedOverrides(t *testing.T) {
	for text, position := range map[string]string{
		"{\n  password=hunter2\n  user=x}": "line 3, column 3",
		`{password="hunter2}`:              "line 1, column 11",
		"\n  [hunter2]":                    "line 2, column 3: expected a YSON map",
	} {
		g := NewWithT(t)
		overrides := map[string]string{file: `{}`, groupKey: text, "blank": ""}
		_, err := override.Apply(overrides, configMap, file, generated)
		g.Expect(err).To(MatchError(HavePrefix("key " + groupKey + ": " + position)))
		g.Expect(err.Error()).NotTo(ContainSubstring("hunter2"))
		_, positioned := errors.AsType[*yson.SyntaxError](err)
		g.Expect(positioned).To(BeTrue())
		g.Expect(override.Check(overrides)).To(Equal([]error{err}))
	}
}

func TestConversions(t *testing.T) {
	const text = `{t={"a.b"=%true;gone=#};n=18446744073709551615u;l=[x;y];f=0.5;e=[]}`
	const asJSON = `{"e":[],"f":0.5,"l":["x","y"],"n":18446744073709551615,"t":{"a.b":true,"gone":null}}`
	g := NewWithT(t)
	g.Expect(override.ToJSON(text)).To(Equal(asJSON))
	g.Expect(override.ToJS(text)).To(Equal("module.exports = " + asJSON))
	g.Expect(override.ToYAML(text)).To(Equal("e: []\nf: 0.5\nl:\n- x\n- \"y\"\n\"n\": 18446744073709551615\nt:\n  a.b: true\n  gone: null\n"))
	g.Expect(override.ToTOML(text)).To(Equal("e = []\nf = 0.5\nl = [\"x\", \"y\"]\nn = 18446744073709551615\n\n[t]\n  \"a.b\" = true\n"))
}

func TestWhatAFormatCannotHold(t *testing.T) {
	g := NewWithT(t)
	g.Expect(override.ToJSON(`{a=[<k=v>1]}`)).Error().To(MatchError(HavePrefix("/a/0 has attributes")))
	g.Expect(override.ToYAML(`{a={b=%nan}}`)).Error().To(MatchError(HavePrefix("/a/b is not a finite number")))
	g.Expect(override.ToTOML(`{a=[#]}`)).Error().To(MatchError(ContainSubstring("nil element")))
}
