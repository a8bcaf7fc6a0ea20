package main

import (
	"bytes"
	"errors"
	"io"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/webhook"
)

// webhookGenerator is controller-gen's, with the configurations named after the
// service and pointed at it.
type webhookGenerator struct {
	webhook.Generator
	service *service
}

func (g *webhookGenerator) Generate(ctx *genall.GenerationContext) error {
	var output memoryOutput
	ctx.OutputRule = &output
	if err := g.Generator.Generate(ctx); err != nil {
		return err
	}

	var objects []runtime.Object
	for decoder := yaml.NewYAMLToJSONDecoder(&output); ; {
		// A validating configuration's fields are a subset of a mutating one's.
		config := &admissionv1.MutatingWebhookConfiguration{}
		if err := decoder.Decode(config); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if config.Kind == "" {
			continue
		}
		config.Name = g.service.objectName()
		for _, hook := range config.Webhooks {
			hook.ClientConfig.Service.Namespace = namespace
			hook.ClientConfig.Service.Name = g.service.webhookService()
		}
		objects = append(objects, config)
	}
	return writeManifests(g.service.file("webhooks.yaml"), objects...)
}

// memoryOutput collects what a generator writes.
type memoryOutput struct{ bytes.Buffer }

func (m *memoryOutput) Open(*loader.Package, string) (io.WriteCloser, error) { return m, nil }

func (*memoryOutput) Close() error { return nil }
