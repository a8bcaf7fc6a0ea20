package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"quintet.dev/cli/internal/spell"
)

const quoteIt = "; put the value in quotes"

// problem is something wrong at a field of an object.
type problem struct {
	path, text string
	// harmless makes it a warning.
	harmless bool
}

func unknownField(path, cure string) problem {
	return problem{path: path, text: fmt.Sprintf("there is no field %s; %s", path, cmp.Or(cure, "check its spelling and indentation"))}
}

// misspelt returns the unknown fields of one of Kubernetes' own kinds. One that resembles no
// field may be of a later Kubernetes, so it only gets a warning.
func misspelt(object client.Object, unknown []error) (problems []problem) {
	for _, err := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](err); ok {
			cure := typeShape(reflect.TypeOf(object)).cure(field.FieldPath())
			p := unknownField(field.FieldPath(), cure)
			p.harmless = cure == ""
			problems = append(problems, p)
		}
	}
	return problems
}

var (
	wrongType = regexp.MustCompile(`cannot unmarshal (\w+).* into Go struct field \w*\.(\S+) of type (\S+)`)
	// The decoder's paths also name embedded structs, which a manifest does not have.
	embedded = regexp.MustCompile(`(^|\.)[A-Z]\w*`)
)

// mistyped puts the JSON decoder's error about something beneath parent in a user's terms.
func mistyped(parent string, err error) problem {
	match := wrongType.FindStringSubmatch(err.Error())
	if match == nil {
		return problem{path: parent, text: strings.TrimPrefix(parent+": "+err.Error(), ": ")}
	}
	path := strings.TrimPrefix(parent+embedded.ReplaceAllString("."+match[2], ""), ".")
	text := fmt.Sprintf("%s: a value of type %s stands where %s is needed", path, match[1], match[3])
	if match[3] == "string" {
		text += quoteIt
	} else if match[1] == "string" && (strings.HasPrefix(match[3], "int") || match[3] == "bool") {
		text += "; write it without quotes"
	}
	return problem{path: path, text: text}
}

// freelyNamed has the kinds whose names may hold colons or capitals.
var freelyNamed = []string{"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "CertificateSigningRequest", "ClusterTrustBundle", "IPAddress", "Event"}

// misnamed refuses the name of another project's object, if no cluster would take it.
func misnamed(kind string, object client.Object) []problem {
	name := object.GetName()
	if name == "" && object.GetGenerateName() == "" {
		return []problem{{path: "metadata", text: "metadata.name is missing"}}
	}
	if faults := validation.IsDNS1123Subdomain(name); name != "" && len(faults) > 0 && !slices.Contains(freelyNamed, kind) {
		return []problem{{path: "metadata.name", text: "metadata.name: " + faults[0]}}
	}
	return nil
}

// unknownKind warns of a kind that is left out although it is, or nearly is, one that we read.
func (d decoder) unknownKind(kind schema.GroupVersionKind, ourGroup bool) []problem {
	var kinds, versions []string
	for known := range d.scheme.AllKnownTypes() {
		if known.GroupVersion() == kind.GroupVersion() {
			kinds = append(kinds, known.Kind)
		} else if known.Kind == kind.Kind {
			versions = append(versions, known.GroupVersion().String())
		}
	}
	p := problem{path: "kind", text: "Quintet does not serve this kind, so it is left out", harmless: true}
	// No cluster has such a kind, whereas any other may be a third party's.
	if len(validation.IsDNS1035Label(strings.ToLower(kind.Kind))) > 0 {
		p.text, p.harmless = "a kind can have only the letters A to Z, digits and hyphens", false
	}
	// Further off, it is more likely a kind of the same family: ROSACluster is not AWSCluster.
	if meant := spell.Nearest(kind.Kind, kinds); meant != "" && spell.Slips(kind.Kind, meant) <= 2 {
		p.text += "; did you mean " + meant + "?"
	} else if meant := spell.Nearest(kind.GroupVersion().String(), versions); meant != "" {
		p.path, p.text = "apiVersion", p.text+"; did you mean "+meant+"?"
	} else if !ourGroup && p.harmless {
		return nil
	}
	return []problem{p}
}
