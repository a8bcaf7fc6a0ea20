package cypress

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/services/ytsaurus/test/standin/rig"
)

func applyText(text string) func(context.Context, *rig.Rig) error {
	return func(ctx context.Context, r *rig.Rig) error {
		patches, err := ParsePatches(text)
		if err != nil {
			return err
		}
		return patches.Apply(ctx, r.Client)
	}
}

func withData(r *rig.Rig) {
	r.Set("//home/@data", "{a=1;list=[x;y];map={}}")
	r.Set("//home/tree", "{leaf=1}")
}

func TestPatches(t *testing.T) {
	const data = "//home/@data"
	for name, tc := range map[string]struct {
		text string
		want map[string]string
	}{
		"values keep their types": {
			`{"//home/@data"=[{op=test;path="/a";value=1};{op=replace;path="/list/1";value=7u};{op=add;path="/b";value=<k=v>[1e-9;#]}]}`,
			map[string]string{data: "{a=1;list=[x;7u];map={};b=<k=v>[1e-9;#]}"},
		},
		"base paths apply in byte order, and those with attributes last": {
			`{"<>//home"=[{op=copy;path="/@last";from="//sys/@x"}]; "//sys"=[{op=copy;path="/@x";from="//home/@first"}]; "//home"=[{op=add;path="/@first";value=1}]}`,
			map[string]string{"//home/@last": "1"},
		},
		"missing parents inside an attribute are made": {
			`{"//home"=[{op=add;path="/@data/b/c\\/d/e";value=1};{op=add;path="/@new/f";value=2};{op=add;path="/@items/end";value=3}]}`,
			map[string]string{data: `{a=1;list=[x;y];map={};b={"c/d"={e=1}}}`, "//home/@new": "{f=2}", "//home/@items": "[3]"},
		},
		"an attribute's missing node is made": {
			`{"//a/b/@c"=[{op=add;path="/d";value=1}]}`, map[string]string{"//a/b": "map_node", "//a/b/@c": "{d=1}"},
		},
		"a relative move": {
			`{"//home/@data"=[{op=move;path="/b";from="/a"}]}`, map[string]string{data: "{b=1;list=[x;y];map={}}"},
		},
		"removal is recursive and forced": {
			`{"//home"=[{op=remove;path="/tree"};{op=remove;path="/none/@x"};{op=remove;path="/@data/list"}]}`,
			map[string]string{data: "{a=1;map={}}", "//home/tree": ""},
		},
		"an item is inserted once": {
			`{"//home/@data"=[{op=add;path="/list/end";value=z};{op=add;path="/list/begin";value=w};{op=add;path="/map/end";value=1}];
			  "//home/@acl"=[{op=add;path="/end";value={action=allow;subjects=[users];permissions=[read]}}]}`,
			map[string]string{data: "{a=1;list=[w;x;y;z];map={end=1}}", "//home/@acl": "[" + ace("users", "read", "object_and_descendants") + "]"},
		},
		"a blank text has no patch": {"\n", map[string]string{data: "{a=1;list=[x;y];map={}}"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectSafe(t, withData, applyText(tc.text), tc.want)
		})
	}
}

func TestTheFirstFailureStopsTheRest(t *testing.T) {
	for patch, want := range map[string]string{
		`{op=test;path="/@data/a";value=secret}`:         `patch "test": //home/@data/a holds another value than the patch expects`,
		`{op=test;path="/@data/a";value=1u}`:             "another value",
		`{op=test;path="/@none";value=#}`:                "code 500",
		`{op=copy;path="/@b";from="/@none"}`:             "get //home/@none",
		`{op=move;path="/@b";from="/@none"}`:             "get //home/@none",
		`{op=replace;path="/@data/list/5/a";value=1}`:    "set //home/@data/list/5",
		`{op=replace;path="/tree";value={other=secret}}`: "without force",
	} {
		r := rig.Start(t, standin.Options{})
		withData(r)
		err := applyText(`{"//home"=[{op=add;path="/@before";value=1};`+patch+`;{op=add;path="/@after";value=1}]}`)(t.Context(), r)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("secret")))), patch)
		expectTree(t, r, map[string]string{"//home/@before": "1", "//home/@after": "", "//home/@data": "{a=1;list=[x;y];map={}}"})
	}
}

func TestMalformedPatches(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"//a\"=[}":                             "line 2, column 8",
		`[]`:                                        "must be a map from base paths",
		`{"//a"={}}`:                                `the patches of "//a" must be a list`,
		`{"//a"=[{op=remove};1]}`:                   `patch 2 of "//a": it must be a map`,
		`{"//a"=[{op=delete}]}`:                     "op must be add, replace, remove, copy, move or test",
		`{"//a"=[{op=remove;path=1}]}`:              "path must be a string",
		`{"a"=[{op=remove}]}`:                       "must start at the root",
		`{"//a"=[{op=add;val=1}]}`:                  "add needs a value",
		`{"//a"=[{op=copy}]}`:                       "copy needs from",
		`{"//a"=[{op=move;path="/b/c";from="/b"}]}`: "a move into its own source",
	} {
		NewWithT(t).Expect(ParsePatches(text)).Error().To(MatchError(ContainSubstring(want)), text)
	}
}
