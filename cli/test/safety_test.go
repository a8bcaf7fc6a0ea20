package test

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
)

var _ = Describe("A Secret's values", func() {
	const stored, proposed = "stored-swordfish", "proposed-swordfish"
	encode := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
	tells := func(values ...string) types.GomegaMatcher {
		var found []types.GomegaMatcher
		for _, value := range values {
			found = append(found, ContainSubstring(value), ContainSubstring(encode(value)))
		}
		return Or(found...)
	}
	// As some tools do, it has a copy of its values in an annotation.
	secret := func(team, value string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: db, labels: {team: ` + team + `}, annotations: {example.com/original: ` + value + `}},
		 stringData: {password: ` + value + `}, data: {token: ` + encode(value) + `}}`
	}

	It("are neither printed nor sent, while its metadata is compared", func() {
		shop, relay := newNamespace(), newRelay()
		apply(shop, secret("red", stored))
		fetched := kubectl("", "get", "secret", "db", "-n", shop, "-o", "yaml")
		Expect(fetched).To(And(ContainSubstring("last-applied-configuration"), tells(stored)))

		for _, tc := range []struct {
			manifests string
			args      []string
			want      types.GomegaMatcher
		}{
			{secret("blue", proposed), nil, And(prints("+ example.com/original: (hidden, changed)", "- team: red\n+ team: blue"), warns("their values are neither sent nor shown"))},
			{secret("blue", proposed), []string{"-o", "json"}, prints(`"team": "red"`, `"team": "blue"`)},
			{secret("blue", proposed), []string{"--server-side"}, prints("+ team: blue")},
			{strings.Replace(secret("blue", proposed), "name: db", "name: new", 1), nil, prints("+ create Secret")},
			{strings.Replace(fetched, "team: red", "team: blue", 1), []string{"-o", "json"}, prints(`"team": "blue"`)},
		} {
			printed := plan(tc.manifests, append(tc.args, "-n", shop, "--server", relay.URL)...)
			Expect(printed).To(And(exits(2), tc.want))
			Expect(printed.Stdout + printed.Stderr).NotTo(tells(stored, proposed))
		}
		Expect(string(relay.received.Contents())).To(ContainSubstring("PartialObjectMetadata"))
		Expect(relay.sent.Contents()).To(BeEmpty())
	})

	It("are neither printed nor sent when the kind is in lower case", func() {
		shop, relay := newNamespace(), newRelay()
		apply(shop, secret("red", stored))
		printed := plan(strings.Replace(secret("blue", proposed), "kind: Secret", "kind: secret", 1), "-n", shop, "--server", relay.URL)
		Expect(printed.Stderr).NotTo(tells(stored, proposed))
		Expect(printed).To(fails("did you mean Secret?"))
		Expect(relay.sent.Contents()).To(BeEmpty())
	})

	DescribeTable("are not printed when they are indented too far, into",
		func(metadata, want string) {
			printed := plan(`{apiVersion: v1, kind: Secret, metadata: {name: db, ` + metadata + `}}`)
			Expect(printed).To(fails(want))
			Expect(printed.Stderr).NotTo(tells(proposed))
		},
		Entry("metadata", "stringData: {password: "+proposed+"}", "there is no field metadata.stringData"),
		Entry("the annotations", "annotations: {stringData: {password: "+proposed+"}}", "metadata.annotations"),
		Entry("the labels", "labels: {stringData: {password: "+proposed+"}}", "metadata.labels"),
	)
})

var _ = Describe("Control characters in the cluster's text", func() {
	// These would set the title, clear the screen twice, go back over the line, and reverse it.
	const text = "a\x1b]0;b\a\x1b[2J\u009b2J\r\u202ec"
	quoted, _ := json.Marshal(text)
	harmless := HaveField("Stdout", Not(MatchRegexp("\x1b\\]|\x1b\\[2J|[\a\r\u009b\u202e]")))

	It("are shown, and not obeyed, in a diff, a table, a tree and JSON", func() {
		shop := newNamespace()
		apply(shop, dataset)
		kubectl("", "patch", "dataset", "photos", "-n", shop, "--subresource=status", "--type=merge", "-p",
			`{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Odd", "message": `+string(quoted)+`}]}}`)
		kubectl("", "create", "configmap", "notes", "-n", shop, "--from-literal", "note=first line\n"+text)
		file := write(GinkgoT().TempDir(), "a.yaml", configMap("notes", "note: plain"))

		for _, args := range [][]string{{"plan", "-f", file}, {"status"}, {"why", "dataset/photos"}} {
			args = append(args, "-n", shop)
			Expect(onTerminal().run(args...)).To(And(prints(`a\x1b]0;b\a\x1b[2J\u009b2J`), harmless))
			Expect(onTerminal().run(append(args, "-o", "json")...)).To(And(prints(`a\u001b]0;b\u0007\u001b[2J\u009b2J\r\u202ec`), harmless))
		}
	})

	It("are shown in warnings and errors too", func() {
		Expect(quintet("why", "yad/a\x1b[2J")).To(fails(`a\x1b[2J`))
		Expect(invocation{stdin: `{apiVersion: apps.openyurt.io/v1beta1, kind: NodePol, metadata: {name: "a\e[2J"}}`}.run("render", "-f", "-")).
			To(warns(`Warning: …NodePol a\x1b[2J`))
	})
})
