package mirror_test

import (
	"testing"

	"quintet.dev/services/workspace-ops/internal/mirror"
)

// In these cases, "ZGV2" is the value of dev and "b3du" the environment's own.
const (
	asksKeys   = "metadata: {annotations: {quintet.dev/mirror: keys}}, "
	asksValues = "metadata: {annotations: {quintet.dev/mirror: values}}, "
	hasKeys    = "metadata: {annotations: {" + ours + ", quintet.dev/mirrored: keys}}, "
	hasValues  = "metadata: {annotations: {" + ours + ", quintet.dev/mirrored: values}}, "
	devData    = "data: {a: ZGV2}"
	blankData  = "data: {a: ''}"
	tlsType    = "type: kubernetes.io/tls, "
)

func trusting(s *mirror.Stage) { s.SecretValues = true }

func TestSecrets(t *testing.T) {
	const handedOver = "metadata: {annotations: {quintet.dev/adopt: 'true', quintet.dev/mirrored: values}}, "
	ruleCases{
		"sends keys that can be filled in": {source: asksKeys + "immutable: true, " + devData, prod: trusting, does: "create", planned: blankData},
		"adds a missing key beside a filled one": {
			source: asksKeys + "data: {a: ZGV2, b: ZGV2}", live: hasKeys + "data: {b: b3du, c: b3du}", does: "update", planned: blankData,
		},
		"keeps the values of one that is handed over": {
			source: asksKeys + "data: {a: ZGV2, b: ZGV2}", live: handedOver + "data: {b: b3du}", does: "update", planned: blankData,
		},
		"does not replace it for its type": {source: asksKeys + devData, live: handedOver + tlsType + "data: {a: b3du}", does: "Immutable"},
		"takes a value from an override": {
			source: asksKeys + devData, override: "stringData: {a: own}", does: "create", planned: "data: {a: b3du}",
		},
		"prunes empty keys":                          {live: hasKeys + blankData, does: "prune"},
		"lets filled ones outlive":                   {live: hasKeys + "data: {a: '', b: b3du}", does: "release"},
		"has no keys of other types":                 {source: asksKeys + tlsType + devData, does: "NeedsValues"},
		"nor wants any beside the environment's own": {source: asksValues + tlsType + devData, live: tlsType + "data: {a: b3du}"},

		"sends values all the way": {
			source: asksValues + tlsType + devData, via: trusting, prod: trusting, does: "create", planned: tlsType + devData,
		},
		"overwrites an edit":         {source: asksValues + devData, live: hasValues + "data: {a: b3du}", prod: trusting, does: "update", planned: devData},
		"is replaced for a new type": {source: asksValues + tlsType + devData, live: hasValues + devData, prod: trusting, does: "replace"},
		"and for a new immutable value": {
			source: asksValues + "immutable: true, " + devData, live: hasValues + "immutable: true, data: {a: b3du}", prod: trusting, does: "replace",
		},
		"but not for the same": {
			source: asksValues + "immutable: true, " + devData, live: hasValues + "immutable: true, " + devData, prod: trusting, does: "update",
		},
		"prunes values":                         {live: hasValues + devData, does: "prune"},
		"takes them back where they may not be": {source: asksValues + devData, live: hasValues + devData, does: "update", planned: blankData},
		"names the modes":                       {source: "metadata: {annotations: {quintet.dev/mirror: 'true'}}", does: "UnknownMode"},

		"sends keys under Once, unasked": {source: devData, prod: copyingOnce, does: "create", planned: blankData},
		"but of no other type":           {source: tlsType + devData, prod: copyingOnce},
	}.test(t, mirror.Secrets{})
}

func TestASecretsValuesStayWhereTheyAre(t *testing.T) {
	cases := ruleCases{
		"unless it asks":                    {source: devData, prod: trusting},
		"unless the environment takes them": {source: asksValues + devData, does: "create", planned: blankData},
		"and each one before it":            {source: asksValues + devData, via: asItIs, prod: trusting, does: "create", planned: blankData},
		"and then its blanks overwrite nothing": {
			source: asksValues + "data: {a: ZGV2, b: ZGV2}", via: asItIs, prod: trusting, live: hasKeys + "data: {b: b3du}", does: "update", planned: blankData,
		},
		"in stringData too": {source: asksKeys + "stringData: {a: dev}", does: "create", planned: blankData},
		"and in tools' annotations": {
			source: "metadata: {annotations: {quintet.dev/mirror: keys, kubectl.kubernetes.io/last-applied-configuration: ZGV2, kapp.k14s.io/original: ZGV2}}, " + devData,
			does:   "create", planned: blankData,
		},
		"whatever an override asks":       {source: asksKeys + devData, override: asksValues, prod: trusting, does: "InvalidOverride"},
		"a team's own is not overwritten": {source: asksValues + devData, live: "data: {a: b3du}", prod: trusting, does: "Conflict"},
		"the pull secret never goes": {
			source: "metadata: {name: quintet-registry, annotations: {quintet.dev/mirror: values}}, " + devData, prod: trusting,
		},
	}
	for _, never := range []string{"kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token", "helm.sh/release.v1"} {
		typed := "type: " + never
		cases[never+" never goes"] = ruleCase{source: asksValues + typed, prod: trusting, does: "NeverMirrored"}
		cases[never+" does not under Once"] = ruleCase{source: typed, prod: copyingOnce}
		cases[never+" is not made by an override"] = ruleCase{source: asksValues + devData, override: typed, prod: trusting, does: "InvalidOverride"}
	}
	cases.test(t, mirror.Secrets{})
}

func TestConfigMaps(t *testing.T) {
	const (
		whole  = "immutable: true, data: {a: b, empty: ''}, binaryData: {c: ZGV2}"
		isCopy = "metadata: {annotations: {" + ours + "}}, "
	)
	ruleCases{
		"copies one whole":                      {source: whole, does: "create", planned: whole},
		"leaves an immutable one that is right": {source: whole, live: isCopy + whole, does: "update"},
		"replaces one that is not":              {source: whole, live: isCopy + whole, override: "data: {a: c}", does: "replace"},
		"or that is to be mutable":              {source: whole, live: isCopy + whole, override: "immutable: false", does: "replace"},
		"changes any other in place":            {source: whole, live: isCopy + "data: {a: c}", does: "update"},
		"skips the cluster's own":               {source: "metadata: {name: kube-root-ca.crt}"},
		"does not go under Once":                {source: whole, prod: copyingOnce},
	}.test(t, mirror.ConfigMaps{})
}
