package command

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/shared/inspect"
)

type whyCommand struct {
	common
	all bool
}

func newWhy() *cobra.Command {
	var w whyCommand
	command := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Show the tree beneath an object, and what keeps it from being ready",
		Long: `Show the parts that an object rests on, each with its state, and then the first
blocker down to its cause. It explains Quintet's kinds, and also Deployments,
StatefulSets, DaemonSets, Jobs, pods and claims.

The exit code is 0 if the object is Ready, 2 if it is not, and 1 for an error.`,
		Example:           "  kubectl quintet why yurtappdaemon/till -n shop\n  kubectl quintet why nodepool leeds -o json",
		RunE:              w.run,
		ValidArgsFunction: w.completeObject,
	}
	w.addFlags(command)
	command.Flags().BoolVar(&w.all, "all", false, "list every part, however many are healthy")
	return command
}

func (w *whyCommand) run(command *cobra.Command, args []string) error {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if word == "" || name == "" || strings.Contains(name, "/") {
		return errors.New("name one object, as KIND/NAME or KIND NAME, and give its namespace with -n")
	}
	s, err := w.connect(command)
	if err != nil {
		return err
	}
	tree, err := s.why(command.Context(), word, name)
	if err != nil {
		return err
	}
	if w.json() {
		err = s.out.JSON(struct {
			Tree    inspect.Node   `json:"tree"`
			Blocker []inspect.Node `json:"blocker"`
		}{tree, append([]inspect.Node{}, tree.Blocker()...)}, "  ")
	} else {
		err = s.out.Tree(tree, w.all)
	}
	if err != nil || tree.State == inspect.Ready {
		return err
	}
	return errFound
}

// explained returns the kind that a word means to why.
func (s *session) explained(word string) (kind, error) {
	others, err := kindsOf(s, workloads)
	if err != nil {
		return kind{}, err
	}
	return s.resolve(word, slices.Concat(s.kinds, others))
}

func (s *session) why(ctx context.Context, word, name string) (inspect.Node, error) {
	k, err := s.explained(word)
	if err != nil {
		return inspect.Node{}, err
	}
	key := client.ObjectKey{Name: name}
	if k.namespaced() {
		key.Namespace = s.Namespace
	}
	cluster, object := inspect.NewCluster(s.Client), k.empty.DeepCopyObject().(client.Object)
	if err := cluster.Get(ctx, key, object); apierrors.IsNotFound(err) {
		return inspect.Node{}, s.noSuch(k.Kind, name, k.namespaced())
	} else if err != nil {
		return inspect.Node{}, err
	}
	return k.service.Why(ctx, cluster, object)
}

func describe(ctx context.Context, cluster *inspect.Cluster, object client.Object) (inspect.Node, error) {
	return cluster.Describe(ctx, object), nil
}
