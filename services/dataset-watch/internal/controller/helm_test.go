package controller

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestOnlyFluidsValuesAreDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		records []client.Object
		data    map[string]string
		deleted bool
	}{
		"beside a release":          {records: []client.Object{&corev1.Secret{}}, deleted: true},
		"once the release has gone": {data: map[string]string{"data": "fuse: {}"}, deleted: true},
		"a user's own":              {data: map[string]string{"values.yaml": "a: b"}},
		"a user's with more keys":   {data: map[string]string{"data": "a", "more": "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			values := &corev1.ConfigMap{Data: c.data}
			want := slices.Clone(c.records)
			if c.deleted {
				want = append(want, values)
			}
			if got := withValues(c.records, values); !slices.Equal(got, want) {
				t.Errorf("deletes %v, want %v", got, want)
			}
		})
	}
}
