package tweak

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func patches(operations ...string) string {
	return "{pools: ['*'], patches: [" + strings.Join(operations, ", ") + "]}"
}

func TestPatches(t *testing.T) {
	const args = podPath + "/containers/0/args"
	store := []corev1.Toleration{{Key: "store", Operator: corev1.TolerationOpExists}}
	run(t, map[string]outcome{
		"replace adds a missing key":      {entries: patches(op("replace", podPath+"/hostNetwork", "true")), edits: []string{"newer", "hostNetwork: true, newer"}},
		"a negative index counts back":    {entries: patches(op("replace", args+"/-1", "c"), op("remove", args+"/-2", "")), edits: []string{"[a, b]", "[c]"}},
		"an empty list can be added to":   {entries: patches(op("add", args, "[]"), op("add", args+"/-", "c")), edits: []string{"[a, b]", "[c]"}},
		"a missing value is null":         {entries: patches(op("replace", args, "")), edits: []string{", args: [a, b]", ""}},
		"a path has no placeholder":       {entries: patches(op("add", "/metadata/labels/{{nodepool}}", "a")), edits: []string{"{app: till", "{'{{nodepool}}': a, app: till"}},
		"a field that our types lack":     {entries: patches(op("add", podPath+"/containers/0/later", "{a: 1}")), edits: []string{"args:", "later: {a: 1}, args:"}},
		"an empty struct is a parent too": {entries: patches(op("add", podPath+"/containers/0/resources/limits", "{cpu: 1}")), edits: []string{"args:", "resources: {limits: {cpu: 1}}, args:"}},

		"fault 7: remove takes a field or a key away": {edits: []string{"minReadySeconds: 5, ", "", "team: a, ", "", "newer: true, ", ""},
			entries: patches(op("remove", "/spec/minReadySeconds", ""), op("remove", "/spec/template/metadata/labels/team", ""), op("remove", podPath+"/newer", ""))},
		"fault 7: removing an item leaves nothing to its neighbour": {entries: patches(op("remove", podPath+"/containers/0", "")),
			edits: []string{`{name: main, image: "till:1", args: [a, b]}, `, ""}},
		"fault 7: an inserted item takes nothing from its neighbour": {entries: patches(op("add", podPath+"/containers/0", "{name: first}")),
			edits: []string{"{name: main", "{name: first}, {name: main"}},

		"a patch may append to the pool's tolerations": {lent: store, entries: patches(op("add", podPath+"/tolerations/-", "{key: cold, later: 1}")),
			edits: []string{"newer", "tolerations: [{key: cold, later: 1}], newer"}},
		"the pool's tolerations are not in the result": {lent: store, entries: patches(op("add", podPath+"/hostNetwork", "false"))},

		"a missing parent": {entries: patches(op("add", podPath+"/containers/0/env/-", "{name: A}")),
			err: "YurtAppOverrider big: entries[0].patches[0]: add /spec/template/spec/containers/0/env/-: the workload lacks its parent"},
		"a parent that is null":   {entries: patches(op("add", podPath+"/os", "null"), op("add", podPath+"/os/name", "linux")), err: "patches[1]: add"},
		"remove of a missing key": {entries: patches(op("remove", "/spec/paused", "")), err: "the workload has nothing there"},
		"replace at the end":      {entries: patches(op("replace", args+"/-", "c")), err: `only add can use "-"`},
		"an index past the end":   {entries: patches(op("add", args+"/3", "c")), err: "no such index"},
		"a name for an index":     {entries: patches(op("add", args+"/x", "c")), err: "patches[0]: add " + args + "/x: "},
		"a relative path":         {entries: patches(op("add", "spec/replicas", "2")), err: "start the path with"},
		"the whole document":      {entries: patches(op("replace", "", "")), err: "start the path with"},
		"another operation":       {entries: patches(op("move", "/spec/replicas", "")), err: "must be add, remove or replace"},
		"a wrong type is blamed on the patch that brought it": {err: "entries[1].patches[1]: replace /spec/replicas: the result is no ",
			entries: "{pools: [york]}, " + patches(op("add", args, "[]"), op("replace", "/spec/replicas", "many"), op("add", args+"/-", "c"))},
	})
}

func TestGuards(t *testing.T) {
	const pool = "apps.openyurt.io~1pool-name"
	run(t, map[string]outcome{
		"the name":                 {entries: patches(op("add", "/metadata/name", "a")), err: "may not change metadata.name"},
		"the namespace":            {entries: patches(op("replace", "/metadata/namespace", "a")), err: "may not change metadata.namespace"},
		"the owner":                {entries: patches(op("add", "/metadata/ownerReferences", "[]")), err: "may not change metadata.ownerReferences"},
		"other metadata":           {entries: patches(op("add", "/metadata/resourceVersion", "'1'")), err: "only labels, annotations and finalizers"},
		"all the metadata":         {entries: patches(op("remove", "/metadata", "")), err: "only labels, annotations and finalizers"},
		"the selector":             {entries: patches(op("add", "/spec/selector/matchLabels/a", "b")), err: "may not change spec.selector"},
		"the whole spec":           {entries: patches(op("replace", "/spec", "{}")), err: "may not change spec.selector"},
		"our label":                {entries: patches(op("remove", "/metadata/labels/"+pool, "")), err: "a label under apps.openyurt.io/"},
		"our pod label":            {entries: patches(op("add", "/spec/template/metadata/labels/"+pool, "york")), err: "a label under apps.openyurt.io/"},
		"our label, by its map":    {entries: patches(op("replace", "/metadata/labels", "{app: till}")), err: "the label apps.openyurt.io/pool-name"},
		"a selected pod label":     {entries: patches(op("remove", "/spec/template/metadata/labels/app", "")), err: "that spec.selector needs"},
		"our annotation":           {entries: patches(op("add", "/metadata/annotations/quintet.dev~1rollout", "a")), err: "the annotation quintet.dev/rollout"},
		"the pool's nodeSelector":  {entries: patches(op("remove", podPath+"/nodeSelector/apps.openyurt.io~1nodepool", "")), err: "the nodeSelector"},
		"another pool, by its map": {entries: patches(op("add", podPath+"/nodeSelector", "{apps.openyurt.io/nodepool: york}")), err: "the nodeSelector"},

		"report 1841: a new nodeSelector keeps the pool": {entries: patches(op("add", podPath+"/nodeSelector", "{disk: ssd}")),
			edits: []string{"nodeSelector: {", "nodeSelector: {disk: ssd, "}},
		"new annotations keep the pool": {entries: patches(op("add", "/metadata/annotations", "{a: b}")), edits: []string{"annotations: {", "annotations: {a: b, "}},
	})
}
