package command

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	noFiles = cobra.ShellCompDirectiveNoFileComp
	// completionTimeout keeps a dead cluster from hanging the shell.
	completionTimeout = "3s"
)

func (c *common) completeFlags(command *cobra.Command) {
	for flag, complete := range map[string]cobra.CompletionFunc{
		"output": cobra.FixedCompletions([]string{"json", "text"}, noFiles),
		"context": func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			config, _ := c.kubectl.ToRawKubeConfigLoader().RawConfig()
			return starting(typed, slices.Collect(maps.Keys(config.Contexts))), noFiles
		},
		"namespace": func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return c.ask(command, typed, func(s *session) []string {
				return s.names(command.Context(), corev1.SchemeGroupVersion.WithKind("Namespace"), "")
			}), noFiles
		},
	} {
		cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
	}
}

// ask returns what the cluster offers. A failure offers nothing, as a prompt is no place for errors.
func (c *common) ask(command *cobra.Command, typed string, offer func(*session) []string) []string {
	if !command.Flags().Changed("request-timeout") {
		*c.kubectl.Timeout = completionTimeout
	}
	s, err := c.connect(command)
	if err != nil {
		return nil
	}
	return starting(typed, offer(s))
}

// completeKinds completes KIND, and KIND/NAME once the slash is typed.
func (c *common) completeKinds(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return c.ask(command, typed, func(s *session) (words []string) {
		if word, _, ok := strings.Cut(typed, "/"); ok {
			return s.objects(command.Context(), word, word+"/")
		}
		for _, k := range s.kinds {
			if k.mapping != nil {
				words = append(words, strings.ToLower(k.Kind))
			}
		}
		return words
	}), noFiles
}

// completeObject completes KIND/NAME and KIND NAME.
func (c *common) completeObject(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch {
	case len(args) == 0:
		return c.completeKinds(command, args, typed)
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		return c.ask(command, typed, func(s *session) []string { return s.objects(command.Context(), args[0], "") }), noFiles
	}
	return nil, noFiles
}

func (s *session) objects(ctx context.Context, word, prefix string) []string {
	k, err := s.explained(word)
	if err != nil {
		return nil
	}
	return s.names(ctx, k.GroupVersionKind, prefix)
}

func (s *session) names(ctx context.Context, kind schema.GroupVersionKind, prefix string) (names []string) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if s.List(ctx, &list, client.InNamespace(s.Namespace)) == nil {
		for _, item := range list.Items {
			names = append(names, prefix+item.Name)
		}
	}
	return names
}

func starting(typed string, words []string) []string {
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) })
	slices.Sort(words)
	return slices.Compact(words)
}
