package launcher

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsh-go/dsh/apps/cli/configcli"
	"github.com/dsh-go/dsh/apps/cli/doctor"
	"github.com/dsh-go/dsh/apps/cli/mcpserver"
	"github.com/dsh-go/dsh/apps/cli/modelscli"
	"github.com/dsh-go/dsh/apps/cli/plugincli"
	"github.com/dsh-go/dsh/apps/cli/sessioncli"
	"github.com/dsh-go/dsh/apps/cli/toolcli"
	"github.com/dsh-go/dsh/apps/cli/trustcli"
	"github.com/dsh-go/dsh/apps/cli/workflowcli"
)

// Command returns the command line of dsh. A program may add commands and flags of its own
// before it calls [Launcher.Execute].
func (l *Launcher) Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "dsh [flags] [TASK]",
		Short: "A coding agent made of hot-reloadable plugins",
		Long: `dsh is a coding agent made of hot-reloadable plugins.

In a terminal it opens a chat. With -p, or without a terminal, it does one task and
prints the answer. Both take --model, --effort and --continue, and the chat --resume:
see dsh --profile chat --help and dsh -p --help.

A profile names the plugins to run. Its arguments follow dsh's own flags. Your files
are in $DSH_HOME, or else ~/.dsh.`,
		Example: `  dsh "make the tests pass"
  dsh --continue
  git diff | dsh -p "review this"
  dsh --profile headless --patch ~/.dsh/trial.yml --dump-config
  dsh tool call grep '{"pattern": "TODO"}'`,
		Version:       Version,
		Args:          cobra.ArbitraryArgs,
		RunE:          l.runProfile,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	webCommand := l.profileCommand("web", "Run the web profile")
	serveCommand := l.profileCommand("serve", "Stay up for the schedules, tasks and routes of plugins")
	flags := root.PersistentFlags()
	flags.StringVar(&l.profile, "profile", "",
		"the profile `NAME`: chat, headless, web, serve, acp, sdk or one of yours; commands use headless")
	flags.StringArrayVar(&l.patches, "patch", nil, "apply a patch `FILE` over the profile (repeatable)")
	flags.StringArrayVar(&l.pluginDirs, "plugins", nil, "load and watch the .wasm, .ts and .js files in `DIR` (repeatable)")
	flags.StringArrayVar(&l.addedDirs, "add-dir", nil, "let agents write in `DIR` as in the workspace (repeatable)")
	flags.StringVar(&l.remote, "remote", "", "work in `HOST:DIR`, on a machine that your ssh reaches")
	flags.StringVar(&l.permission, "permission", "",
		"the permission `PRESET`: read-only, workspace-write or danger-full-access")
	for _, cmd := range []*cobra.Command{root, webCommand, serveCommand} {
		cmd.Flags().BoolVar(&l.dump, "dump-config", false,
			"print the composed rows and where each came from, and run nothing")
		cmd.Flags().BoolVar(&l.dumpDefault, "dump-default-config", false,
			"the same for the bundles alone, without your patches")
	}
	root.Flags().BoolVarP(&l.print, "print", "p", false, "do one task and print the answer, as --profile headless does")
	root.Flags().BoolP("version", "V", false, "print the version")
	root.PersistentPreRunE = l.checkRemoteFlag
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.AddCommand(webCommand, plugincli.Command(l), configcli.Command(l), toolcli.Command(l), doctor.Command(l))
	root.AddCommand(mcpserver.Command(l), sessioncli.Command(l.Boot), modelscli.Command(l), trustcli.Command(l))
	root.AddCommand(workflowcli.Commands(l)...)
	root.AddCommand(serveCommand)
	l.teachCompletions(root)
	return root
}

// profileCommand returns the command that is short for --profile NAME.
func (l *Launcher) profileCommand(name, short string) *cobra.Command {
	run := func(cmd *cobra.Command, args []string) error {
		if l.profile != "" {
			return fmt.Errorf("dsh %s is short for --profile %[1]s: give one or the other", name)
		}
		l.profile = name
		return l.runProfile(cmd, args)
	}
	return &cobra.Command{Use: name + " [flags]", Short: short, RunE: run}
}

// separate puts -- where the launcher's flags end, so that the rest reaches the
// profile untouched. It leaves the arguments of other commands alone.
func separate(root *cobra.Command, args []string) []string {
	chosen := false // Once a profile is chosen, --help is the profile's.
	isTask := false // After -p, no word is a command.
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		flag := ownFlag(root, name)
		switch {
		case flag != nil:
			chosen = chosen || flag.Name == "profile"
			if !hasValue && flag.NoOptDefVal == "" {
				i++ // The next argument is its value.
			}
		case isPrint(args[i]):
			chosen, isTask = true, true
		case (name == "web" || name == "serve") && !isTask:
			chosen = true
		case chosen && args[i] == "--", !isTask && isCommand(root, args[i]):
			return args
		case !chosen && slices.Contains([]string{"-h", "--help", "-V", "--version"}, name):
			return args
		default:
			own, rest := takeFlags(args[i:], "--permission", "--remote", "--add-dir")
			return slices.Concat(args[:i], own, []string{"--"}, rest)
		}
	}
	return args
}

// takeFlags finds some of the launcher's flags among a profile's flags, where people put them as they do --model.
func takeFlags(args []string, names ...string) (taken, rest []string) {
	if !strings.HasPrefix(args[0], "-") {
		return nil, args
	}
	for len(args) > 0 && args[0] != "--" {
		name, _, hasValue := strings.Cut(args[0], "=")
		switch isOwn := slices.Contains(names, name); {
		case isOwn && hasValue:
			taken, args = append(taken, args[0]), args[1:]
		case isOwn && len(args) > 1:
			taken, args = append(taken, args[:2]...), args[2:]
		default:
			rest, args = append(rest, args[0]), args[1:]
		}
	}
	return taken, append(rest, args...)
}

// ownFlag returns the launcher's flag that an argument names, or nil. After a profile has been
// chosen, --version is the profile's, as --help is.
func ownFlag(root *cobra.Command, argument string) *pflag.Flag {
	name, isFlag := strings.CutPrefix(argument, "--")
	if !isFlag || name == "version" || name == "help" || name == "print" {
		return nil
	}
	return root.Flag(name)
}

func isCommand(root *cobra.Command, name string) bool {
	addedByCobra := []string{"help", "completion", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}
	isNamed := func(cmd *cobra.Command) bool { return cmd.Name() == name || cmd.HasAlias(name) }
	return slices.Contains(addedByCobra, name) || slices.ContainsFunc(root.Commands(), isNamed)
}
