// Command dataset-watch runs the controllers of Datasets. With a subcommand it is one of
// the programs that run in their pods.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"quintet.dev/services/dataset-watch/internal/csi"
	"quintet.dev/services/dataset-watch/internal/mount"
	"quintet.dev/services/dataset-watch/internal/prefetch"
	"quintet.dev/services/dataset-watch/internal/work"
	"quintet.dev/services/dataset-watch/service"
	"quintet.dev/shared/manager"
)

// subcommands get a context that ends at the first SIGTERM or SIGINT.
var subcommands = map[string]func(ctx context.Context, args []string) error{
	// Each takes --help.
	"prefetch":    prefetch.Main,
	"mount":       mount.Main,
	"mount-check": mount.CheckMain,
	"node-plugin": csi.Main,
	"load":        work.LoadMain,
	"migrate":     work.MigrateMain,
	"backup":      work.BackupMain,
	"restore":     work.RestoreMain,
}

func main() {
	if len(os.Args) < 2 || strings.HasPrefix(os.Args[1], "-") {
		manager.Main(service.New())
		return
	}
	os.Exit(run(os.Args[1], os.Args[2:]))
}

func run(name string, args []string) int {
	subcommand, ok := subcommands[name]
	if !ok {
		fmt.Fprintf(os.Stderr, "dataset-watch: there is no subcommand %q; give none to run the controllers, or one of %s\n",
			name, strings.Join(slices.Sorted(maps.Keys(subcommands)), ", "))
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	if err := subcommand(ctx, args); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintf(os.Stderr, "dataset-watch %s: %v\n", name, err)
		return 1
	}
	return 0
}
