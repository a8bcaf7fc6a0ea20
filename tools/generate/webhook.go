package main

import (
	"bytes"
	"errors"
	"io"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/webhook"
)

// fluidPodConfiguration has Fluid's name, so that it takes the place of Fluid's own.
const fluidPodConfiguration = "fluid-pod-admission-webhook"

// fluidPodWebhooks are its webhooks, with the pods that each sees. They fail closed, so they
// must see only the pods that opt in.
var fluidPodWebhooks = map[string]*metav1.LabelSelector{
	"sidecar.fuse.fluid.io":   {MatchLabels: map[string]string{"serverless.fluid.io/inject": "true"}},
	"fuse.serverful.fluid.io": {MatchLabels: map[string]string{"fuse.serverful.fluid.io/inject": "true"}},
}

// webhookGenerator collects the webhooks of a service's markers, pointed at the service.
type webhookGenerator struct {
	webhook.Generator
	service *service
}

func (g *webhookGenerator) Generate(ctx *genall.GenerationContext) error {
	var stream bytes.Buffer
	ctx.OutputRule = handOver(func(content []byte) error {
		stream.Write(content)
		return nil
	})
	if err := g.Generator.Generate(ctx); err != nil {
		return err
	}

	g.service.webhooks = map[string][]admissionv1.MutatingWebhook{}
	for decoder := yaml.NewYAMLToJSONDecoder(&stream); ; {
		var config admissionv1.MutatingWebhookConfiguration
		if err := decoder.Decode(&config); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, hook := range config.Webhooks {
			hook.ClientConfig.Service.Namespace = namespace
			hook.ClientConfig.Service.Name = g.service.webhookService()
			key := config.Kind
			if selector, ok := fluidPodWebhooks[hook.Name]; ok {
				key += "/" + fluidPodConfiguration
				hook.ObjectSelector = selector
			}
			g.service.webhooks[key] = append(g.service.webhooks[key], hook)
		}
	}
}
