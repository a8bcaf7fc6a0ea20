package bench

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/test/system/internal/bench/result"
)

const podReview = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{
"uid":"1","operation":"CREATE","namespace":"data-%[2]d","kind":{"version":"v1","kind":"Pod"},"resource":{"version":"v1","resource":"pods"},
"object":{"apiVersion":"v1","kind":"Pod","metadata":{"name":"reader","namespace":"data-%[2]d","labels":{%[3]q:"true"}},"spec":{
"containers":[{"name":"main","image":"` + oldImage + `","volumeMounts":[{"name":"data","mountPath":"/data"}]}],
"volumes":[{"name":"data","persistentVolumeClaim":{"claimName":"set-%[1]d"}}]}}}}`

// podWebhook calls the running service's pod webhook as the API server would, one call at a time.
func podWebhook(ctx context.Context, o Options, keys []result.Key) error {
	return onStage(ctx, o, keys[0], func(ctx context.Context, s *stage) error {
		bound := min(100, keys[0].Size)
		r := &fleetRun{stage: s, fleet: datasets(bound), options: o, key: result.Key{Subject: result.Ours}}
		if err := r.start(ctx, "dataset-watch"); err != nil {
			return err
		}
		var hooks registrationv1.MutatingWebhookConfiguration
		_, err := r.play(ctx, 0)
		if err := errors.Join(err, s.client.Get(ctx, client.ObjectKey{Name: "fluid-pod-admission-webhook"}, &hooks)); err != nil {
			return err
		}
		hook := hooks.Webhooks[0].ClientConfig
		roots, err := certutil.NewPoolFromBytes(hook.CABundle)
		if err != nil {
			return err
		}
		caller := &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		for _, key := range keys {
			run := result.Run{Key: key}
			for _, mode := range [][2]string{{"Add affinity", "fuse.serverful.fluid.io/inject"}, {"Add a sidecar", "serverless.fluid.io/inject"}} {
				times := make([]float64, key.Size+1)
				for i := range times {
					body, start := fmt.Sprintf(podReview, i%bound, i%bound%datasetNamespaces, mode[1]), time.Now()
					if err := review(ctx, caller, *hook.URL, body); err != nil {
						return err
					}
					times[i] = time.Since(start).Seconds() * 1000
				}
				// The first call may have made the connection.
				run.Phases = append(run.Phases, result.Phase{Name: mode[0], Figures: map[result.Figure]float64{
					result.P50: result.Percentile(times[1:], 50), result.P99: result.Percentile(times[1:], 99),
				}})
			}
			if err := o.Store.Save(run); err != nil {
				return err
			}
		}
		return nil
	})
}

func review(ctx context.Context, caller *http.Client, url, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := caller.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer admissionv1.AdmissionReview
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	if r := answer.Response; r == nil || !r.Allowed || len(r.Patch) == 0 {
		return fmt.Errorf("the webhook did not change the pod: %v", r)
	}
	return nil
}
