package watch

import (
	"fmt"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Option extends the watches of a Setup function. No option takes an event away.
type Option interface {
	apply(*settings) error
}

type settings struct {
	builtIn, added []watch
	sources        []source.Source
}

type optionFunc func(*settings) error

func (f optionFunc) apply(s *settings) error { return f(s) }

// Also adds a watch of another kind. Events that pass every predicate go to the handler.
func Also(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) Option {
	return optionFunc(func(s *settings) error {
		s.added = append(s.added, watch{kind, h, predicate.And(predicates...)})
		return nil
	})
}

// From adds a source of requests that is no watch of Kubernetes, such as a channel.
func From(requests source.Source) Option {
	return optionFunc(func(s *settings) error {
		s.sources = append(s.sources, requests)
		return nil
	})
}

// Widen lets events that pass p through the Setup function's own watch of that kind,
// beside those that pass anyway. Setup fails if it has no such watch.
func Widen(kind client.Object, p predicate.Predicate) Option {
	return optionFunc(func(s *settings) error {
		for i, w := range s.builtIn {
			if reflect.TypeOf(w.kind) == reflect.TypeOf(kind) {
				s.builtIn[i].passes = predicate.Or(w.passes, p)
				return nil
			}
		}
		return fmt.Errorf("there is no watch of %T to widen; add one with Also", kind)
	})
}
