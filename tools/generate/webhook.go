package main

import (
	"bytes"
	"errors"
	"io"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/webhook"
)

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
			g.service.webhooks[config.Kind] = append(g.service.webhooks[config.Kind], hook)
		}
	}
}
