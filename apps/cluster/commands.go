package cluster

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Extend makes dsh's command line that of dsh-cluster.
func Extend(root *cobra.Command, launcher apps.Launcher, flags *Flags) {
	root.Use = "dsh-cluster [flags] [TASK]"
	root.Long = "dsh-cluster is dsh with children that run on other machines. Start workers with\n" +
		"dsh-cluster worker, or try it here with dsh-cluster dev, and give --temporal and\n" +
		"--exchange to any command.\n\n" + root.Long
	set, given := root.PersistentFlags(), &flags.given
	set.StringVar(&given.Address, "temporal", "", "send children to the Temporal server at this `ADDRESS`")
	set.StringVar(&given.Namespace, "namespace", "", "Temporal's `NAMESPACE` (default: $TEMPORAL_NAMESPACE, or default)")
	set.StringVar(&given.TaskQueue, "task-queue", "", "the workers' task `QUEUE` (default: "+defaultTaskQueue+")")
	set.StringVar(&given.Exchange, "exchange", "", "the git `REMOTE` through which files travel")
	set.IntVar(&given.MaxChildren, "max-children", 0,
		fmt.Sprintf("send at most `N` children of a run at a time (default: %d)", defaultMaxChildren))
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if set.Changed("max-children") && given.MaxChildren < 1 {
			return errors.New("--max-children must be at least 1")
		}
		for _, name := range []string{"temporal", "namespace", "task-queue", "exchange"} {
			if flag := set.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("--%s is empty", name)
			}
		}
		return nil
	}
	root.AddCommand(workerCommand(launcher, flags), devCommand(launcher, flags))
}

func workerCommand(launcher apps.Launcher, flags *Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker --temporal ADDRESS",
		Short: "Run children for other machines",
		Long: `Take children from a Temporal task queue until stopped. They run with this machine's
keys, plugins and sandbox, which a request can narrow and never widen. Files come and
go only through the remote that --exchange names here.`,
		Example: "  dsh-cluster worker --temporal temporal.example.com:7233 --exchange git@example.com:exchange.git",
		Args:    cobra.NoArgs,
	}
	host, _ := os.Hostname() // The name is only for people.
	name := cmd.Flags().String("name", fmt.Sprintf("%d@%s", os.Getpid(), host), "what run views call this worker")
	return works(cmd, launcher, flags, func(c *cordis.Context, config config, slots int) error {
		if config.Address == "" {
			return errors.New("a worker needs a server: add --temporal ADDRESS")
		}
		return serve(cmd.Context(), c, config, slots, *name)
	})
}

// works makes cmd boot the profile for workers.
func works(
	cmd *cobra.Command, launcher apps.Launcher, flags *Flags, run func(c *cordis.Context, config config, slots int) error,
) *cobra.Command {
	slots := cmd.Flags().Int("slots", max(2, runtime.NumCPU()), "run at most `N` children at a time on a worker")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *slots < 1 {
			return errors.New("--slots must be at least 1")
		}
		flags.isWorker = true
		return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
			config, err := apps.Need(c, configKey)
			if err != nil {
				return err
			}
			return run(c, config, *slots)
		})
	}
	return cmd
}
