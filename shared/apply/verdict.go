package apply

import (
	"crypto/sha256"
	"reflect"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// verdict stands for a wanted object and one version of the live one. A pair that needed no
// write never will, and a parent that is coming up asks about the same pairs in each pass.
type verdict struct {
	wanted        [sha256.Size]byte
	keep, version string
}

// verdictOn works for Kubernetes' own kinds, whose protobuf costs a fraction of their JSON values.
func verdictOn(object Object, live client.Object) (_ verdict, ok bool) {
	message, ok := object.Object.(interface{ Marshal() ([]byte, error) })
	// Another kind may only have inherited the method of its metadata.
	if !ok || live == nil || len(object.Overwrite) > 0 || !strings.HasPrefix(reflect.TypeOf(message).Elem().PkgPath(), "k8s.io/api/") {
		return verdict{}, false
	}
	encoded, err := message.Marshal()
	return verdict{sha256.Sum256(encoded), strings.Join(object.Keep, " "), live.GetResourceVersion()}, err == nil
}
