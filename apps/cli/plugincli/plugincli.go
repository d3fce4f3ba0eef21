// Package plugincli is dsh plugin, which makes, installs and shows plugins.
package plugincli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/internal/text"
)

// Command returns dsh plugin.
func Command(launcher apps.Launcher) *cobra.Command {
	group := apps.Group("plugin", "Make, install and list plugins",
		listCommand(launcher), newCommand(launcher), buildCommand(launcher),
		devCommand(launcher), testCommand(launcher), packCommand(launcher), addCommand(launcher),
		updateCommand(launcher), rollbackCommand(launcher), syncCommand(launcher),
		removeCommand(launcher), inspectCommand(launcher), apiCommand(launcher), upgradeCommand(launcher))
	group.Example = `  dsh plugin new greet
  dsh plugin add greet
  dsh --profile headless "Use the greet tool on Ada"`
	return group
}

// withManager runs a command that needs to know what would be booted.
func withManager(
	launcher apps.Launcher, run func(*cobra.Command, manage.Manager, []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		info, options, err := launcher.Prepare()
		if err != nil {
			return err
		}
		defer options.Host.Close()
		return run(cmd, manage.Manager{Info: info, Options: options}, args)
	}
}

// withScope is withManager for a command that changes only the profile that --profile names, if it names one.
func withScope(
	launcher apps.Launcher, run func(*cobra.Command, manage.Manager, []string) error,
) func(*cobra.Command, []string) error {
	return withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
		profile := cmd.Flag("profile").Value.String()
		if err := manage.CheckProfile(profile); err != nil {
			return err
		}
		return run(cmd, m.For(profile), args)
	})
}

// say prints a line that may hold a plugin's own text.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.OutOrStdout(), text.Inert(fmt.Sprintf(format, args...)))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
