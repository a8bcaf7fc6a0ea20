package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"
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

var wrongType = regexp.MustCompile(`cannot unmarshal (\w+).* into Go struct field \w*\.(\S+) of type (\S+)`)

// mistyped puts the JSON decoder's error about something beneath parent in a user's terms.
func mistyped(parent string, err error) problem {
	match := wrongType.FindStringSubmatch(err.Error())
	if match == nil {
		return problem{path: parent, text: strings.TrimPrefix(parent+": "+err.Error(), ": ")}
	}
	path := strings.TrimPrefix(parent+"."+match[2], ".")
	text := fmt.Sprintf("%s: a value of type %s stands where %s is needed", path, match[1], match[3])
	if match[3] == "string" {
		text += quoteIt
	}
	return problem{path: path, text: text}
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
	if meant := nearest(kind.Kind, kinds); meant != "" {
		p.text += "; did you mean " + meant + "?"
	} else if meant := nearest(kind.GroupVersion().String(), versions); meant != "" {
		p.path, p.text = "apiVersion", p.text+"; did you mean "+meant+"?"
	} else if !ourGroup {
		return nil
	}
	return []problem{p}
}
