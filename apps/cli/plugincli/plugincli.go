// Package plugincli is dsh plugin, which makes, installs and shows plugins.
package plugincli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Command returns dsh plugin.
func Command(launcher apps.Launcher) *cobra.Command {
	group := apps.Group("plugin", "Make, install and list plugins",
		listCommand(launcher), newCommand(launcher), buildCommand(launcher),
		devCommand(launcher), addCommand(launcher),
		removeCommand(launcher), inspectCommand(launcher), apiCommand(launcher))
	group.Example = `  dsh plugin new greet
  dsh plugin add greet
  dsh --profile headless "Use the greet tool on Ada"`
	return group
}

// withOptions runs a command that needs to know what would be booted.
func withOptions(
	launcher apps.Launcher, run func(*cobra.Command, loader.Options, []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		_, options, err := launcher.Prepare()
		if err != nil {
			return err
		}
		defer options.Host.Close()
		return run(cmd, options, args)
	}
}

// say prints a line that may hold a plugin's own text.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.OutOrStdout(), text.Inert(fmt.Sprintf(format, args...)))
}

// checkName accepts what can be the name of a file, a row and a tool all at once.
func checkName(options loader.Options, name string) error {
	if !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`).MatchString(name) {
		return fmt.Errorf("%q cannot be the name of a plugin: "+
			"use up to 64 ASCII letters, digits, - and _, starting with a letter", name)
	}
	if _, native := options.FindNative(name); native {
		return fmt.Errorf("%s is the name of a built-in plugin: choose another", name)
	}
	return nil
}

// installedFile is in the home's plugins directory, which every running dsh watches.
func installedFile(options loader.Options, name string) string {
	return filepath.Join(options.PluginDirs[0], name+".wasm")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// save writes a module so that a watcher never sees half of it.
func save(file string, data []byte) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, data, 0o644, renameio.WithTempDir(dir))
}
