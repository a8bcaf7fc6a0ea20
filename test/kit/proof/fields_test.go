package proof

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type lamp struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Lit     bool                `json:"lit"`
		Colour  string              `json:"colour"`
		Watts   int                 `json:"watts"`
		WattsAt string              `json:"wattsAt"`
		Skips   []corev1.Toleration `json:"skips"`
		Timer   *struct {
			Hours int `json:"hours"`
		} `json:"timer"`
		Bulbs []struct {
			Name  string `json:"name"`
			Shape string `json:"shape"`
		} `json:"bulbs"`
	} `json:"spec"`
}

func (l *lamp) DeepCopyObject() runtime.Object { return new(*l) }

const lampCRD = `{spec: {versions: [{name: v1, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
  lit: {type: boolean, default: true}, colour: {type: string}, watts: {type: integer}, wattsAt: {type: string}, forgotten: {type: string},
  skips: {type: array, items: {type: object, properties: {key: {type: string}, value: {type: string}}}},
  timer: {type: object, properties: {hours: {type: integer}}},
  bulbs: {type: array, items: {type: object, required: [name], properties: {name: {type: string}, shape: {type: string}}}}}}}}}}]}}`

// planLamp forgets wattsAt, a bulb's shape and a field that only the CRD has.
func planLamp(l *lamp) (any, []string, error) {
	if l.Spec.Watts > 100 {
		return nil, nil, errors.New("spec.watts: too many")
	}
	var warnings []string
	if l.Spec.Timer != nil {
		warnings = append(warnings, "spec.timer is not supported yet")
	}
	plan := []any{l.Spec.Lit, l.Spec.Colour == "teal"}
	for _, bulb := range l.Spec.Bulbs {
		plan = append(plan, bulb.Name)
	}
	for _, skip := range l.Spec.Skips {
		plan = append(plan, skip.Value)
	}
	return plan, warnings, nil
}

func TestFieldsFindsThoseWithNoEffect(t *testing.T) {
	g := NewWithT(t)
	fields := Fields[*lamp]{
		CRD: filepath.Join(t.TempDir(), "crd.yaml"), Bases: []string{"{apiVersion: a/v1, kind: lamp, spec: {}}"}, Plan: planLamp,
		Values: map[string][]string{"spec.colour": {"teal"}},
	}
	g.Expect(os.WriteFile(fields.CRD, []byte(lampCRD), 0o600)).To(Succeed())
	idle, counted, err := fields.walk()
	g.Expect(idle, err).To(ConsistOf("spec.bulbs[].shape", "spec.forgotten", "spec.wattsAt"))
	g.Expect(counted).To(Equal(6))

	t.Log("a part's own base serves its fields, and no others")
	fields.Within = map[string][]string{"spec.bulbs": {"{apiVersion: a/v1, kind: lamp, spec: {watts: 60}}"}}
	fields.Plan = func(l *lamp) (any, []string, error) {
		if l.Spec.Watts == 60 {
			return l.Spec, nil, nil
		}
		return planLamp(l)
	}
	idle, _, err = fields.walk()
	g.Expect(idle, err).To(ConsistOf("spec.forgotten", "spec.wattsAt"))

	calls := 0
	fields.Plan = func(*lamp) (any, []string, error) { calls++; return calls, nil, nil }
	g.Expect(fields.walk()).Error().To(MatchError(ContainSubstring("differs from one call to the next")))
}
