// Command dsh composes a profile's plugins, boots them and hands over to the
// profile's front end.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/cli/configcli"
	"github.com/dsh-go/dsh/apps/cli/doctor"
	"github.com/dsh-go/dsh/apps/cli/mcpserver"
	"github.com/dsh-go/dsh/apps/cli/plugincli"
	"github.com/dsh-go/dsh/apps/cli/sessioncli"
	"github.com/dsh-go/dsh/apps/cli/toolcli"
	"github.com/dsh-go/dsh/apps/cli/workflowcli"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/internal/suspend"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const version = "0.2.0"

func main() {
	serveIfChild()
	l := &launcher{suspension: suspend.Watch()}
	root := rootCommand(l)
	root.SetArgs(separate(root, os.Args[1:]))
	os.Exit(apps.Report(os.Stderr, root.ExecuteContext(onSignals())))
}

// serveIfChild does not return in the processes that dsh starts from its own file to
// keep risky work away from itself.
func serveIfChild() {
	script.ServeIfWorker()
	wasm.ServeIfCompiler()
	subprocesslocal.ServeIfHelper()
}

func rootCommand(l *launcher) *cobra.Command {
	root := &cobra.Command{
		Use:   "dsh --profile NAME [flags] [arguments for the profile]",
		Short: "An agent harness made of hot-reloadable plugins",
		Long: `dsh is an agent harness made of hot-reloadable plugins.

A profile names the plugins to run. Its arguments follow dsh's own flags; try
dsh --profile headless --help. Your files are in $DSH_HOME, or else ~/.dsh.`,
		Example: `  dsh --profile headless "explain this repository"
  dsh --profile headless --patch ~/.dsh/trial.yml --dump-config
  dsh tool call grep '{"pattern": "TODO"}'`,
		Version:       version,
		Args:          cobra.ArbitraryArgs,
		RunE:          l.runProfile,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	webCommand := &cobra.Command{
		Use:   "web [flags]",
		Short: "Run the web profile",
		RunE: func(cmd *cobra.Command, args []string) error {
			if l.profile != "" {
				return errors.New("dsh web is short for --profile web: give one or the other")
			}
			l.profile = "web"
			return l.runProfile(cmd, args)
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&l.profile, "profile", "", "the profile `NAME`: headless, web, acp, sdk or one of yours; commands use headless")
	flags.StringArrayVar(&l.patches, "patch", nil, "apply a patch `FILE` over the profile (repeatable)")
	flags.StringArrayVar(&l.pluginDirs, "plugins", nil, "load and watch the .wasm files in `DIR` (repeatable)")
	flags.StringArrayVar(&l.addedDirs, "add-dir", nil, "let agents write in `DIR` as in the workspace (repeatable)")
	for _, cmd := range []*cobra.Command{root, webCommand} {
		cmd.Flags().BoolVar(&l.dump, "dump-config", false, "print the composed rows and where each came from, and run nothing")
		cmd.Flags().BoolVar(&l.dumpDefault, "dump-default-config", false, "the same for the bundles alone, without your patches")
	}
	root.Flags().BoolP("version", "V", false, "print the version")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.AddCommand(webCommand, plugincli.Command(l), configcli.Command(l), toolcli.Command(l), doctor.Command(l), mcpserver.Command(l), sessioncli.Command(l.Boot))
	root.AddCommand(workflowcli.Commands(l)...)
	l.teachCompletions(root)
	return root
}

// separate puts -- where the launcher's flags end, so that the rest reaches the
// profile untouched. It leaves the arguments of other commands alone.
func separate(root *cobra.Command, args []string) []string {
	chosen := false // whether a profile has been, which makes --help the profile's
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		switch name {
		case "--profile", "--patch", "--plugins", "--add-dir":
			if chosen = chosen || name == "--profile"; !hasValue {
				i++
			}
		case "--dump-config", "--dump-default-config":
		case "web":
			chosen = true
		default:
			isCommand := slices.ContainsFunc(root.Commands(), func(cmd *cobra.Command) bool { return cmd.Name() == args[i] })
			if !chosen || args[i] == "--" || isCommand {
				return args
			}
			return slices.Insert(slices.Clone(args), i, "--")
		}
	}
	return args
}
