package controller

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/dataset-watch/internal/observe"
)

// maxRelease is far above the size of Fluid's chart, and bounds what a record can unpack to.
const maxRelease = 4 << 20

// removeHelmRelease deletes the records of the Helm release that Fluid installed for a
// runtime, if it did. They would keep Fluid from setting up that name again.
func (r *runtimeReconciler) removeHelmRelease(ctx context.Context, key types.NamespacedName) error {
	values, err := observe.Get[corev1.ConfigMap](ctx, r.observer.Live, types.NamespacedName{Namespace: key.Namespace, Name: key.Name + "-thin-values"})
	if values == nil {
		return err
	}
	var secrets corev1.SecretList
	var configMaps corev1.ConfigMapList
	for _, list := range []client.ObjectList{&secrets, &configMaps} {
		if err := r.observer.Live.List(ctx, list, client.InNamespace(key.Namespace), client.MatchingLabels{"owner": "helm", "name": key.Name}); err != nil {
			return fmt.Errorf("listing the records of Helm release %s: %w", key.Name, err)
		}
	}
	var records []client.Object
	for _, secret := range secrets.Items {
		if isThinRelease(secret.Data["release"]) {
			records = append(records, &secret)
		}
	}
	for _, configMap := range configMaps.Items {
		if isThinRelease([]byte(configMap.Data["release"])) {
			records = append(records, &configMap)
		}
	}
	return r.remove(ctx, withValues(records, values)...)
}

// withValues adds the values to a release's records, unless the ConfigMap may be a user's
// own: Fluid's has a release beside it, or the one key "data". The values go last, since
// they are what tells a later pass to look.
func withValues(records []client.Object, values *corev1.ConfigMap) []client.Object {
	if _, ok := values.Data["data"]; len(records) == 0 && (!ok || len(values.Data) > 1) {
		return nil
	}
	return append(records, values)
}

// isThinRelease tells Fluid's release from a user's own of the same name.
func isThinRelease(record []byte) bool {
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(record)))
	if err != nil {
		return false
	}
	var release struct {
		Chart struct{ Metadata struct{ Name string } }
	}
	return json.NewDecoder(io.LimitReader(unpacked, maxRelease)).Decode(&release) == nil && release.Chart.Metadata.Name == "thin"
}
