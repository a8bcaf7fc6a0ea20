package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"quintet.dev/cli/internal/display"
	"quintet.dev/cli/internal/live"
)

// common has the flags of every command that looks at a cluster.
type common struct {
	kubectl       *genericclioptions.ConfigFlags
	output        format
	allNamespaces bool
}

// format is the value of --output.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "text" {
		return errors.New("use json or text")
	}
	*f = format(value)
	return nil
}

func (c *common) json() bool { return c.output == "json" }

func (c *common) addFlags(command *cobra.Command) {
	c.kubectl = genericclioptions.NewConfigFlags(true)
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	c.kubectl.AddFlags(flags)
	// The rest work too, but would bury the command's own flags in its help.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace", "as", "request-timeout"}, flag.Name)
	})
	command.Flags().AddFlagSet(flags)
	command.Long += "\n\nIt takes all of kubectl's flags for reaching a cluster; kubectl options lists them."
	command.Flags().VarP(&c.output, "output", "o", "json, or text (the default)")
	c.completeFlags(command)
}

func (c *common) addAllNamespaces(command *cobra.Command) {
	command.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "look in all namespaces, whatever --namespace says")
}

// session is one command's view of a cluster, and where it prints.
type session struct {
	*live.Connection
	// kinds are all of Quintet's, installed or not.
	kinds    []kind
	out, err display.Screen
}

func (c *common) connect(command *cobra.Command) (*session, error) {
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	s := &session{out: display.For(command.OutOrStdout()), err: display.For(command.ErrOrStderr())}
	if s.Connection, err = live.Connect(command.Context(), c.kubectl, scheme); err != nil {
		return nil, err
	}
	if c.allNamespaces {
		s.Namespace, s.Explicit = "", false
	}
	s.kinds, err = ourKinds(s.Connection)
	return s, err
}

// where words the namespaces that a command looks in.
func (s *session) where() string {
	if s.Namespace == "" {
		return "in all namespaces"
	}
	return "in namespace " + s.Namespace
}

// noSuch returns the error for an object that does not exist.
func (s *session) noSuch(kind, name string, namespaced bool) error {
	if namespaced {
		name += " " + s.where()
	}
	return fmt.Errorf("there is no %s %s", kind, name)
}
