package plugincli

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/watch"
)

func buildCommand(launcher apps.Launcher) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Build a Go or Rust project into a .wasm file",
		Long: `Build the Go or Rust project in DIR, or in the current directory, and check that dsh can load the result.
The output is replaced in one step, and only by a good module, so it may be in a watched directory.`,
		Example: "  dsh plugin build greet\n  dsh plugin build greet -o ~/.dsh/plugins/greet.wasm",
		Args:    cobra.MaximumNArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			dir, err := projectDir(args)
			if err != nil {
				return err
			}
			file := cmp.Or(output, filepath.Join(dir, nameOf(dir)+".wasm"))
			if exists(file) && filepath.Ext(file) != ".wasm" {
				return fmt.Errorf("%s exists and is not a .wasm file, so it is left as it is: "+
					"give -o a file such as %s.wasm", file, nameOf(dir))
			}
			c, err := examine(cmd, m, dir, nameOf(file))
			if err != nil {
				return err
			}
			if err := write(m, c, file); err != nil {
				return err
			}
			say(cmd, "Built %s (%.12s).", file, c.Hash)
			noteConfig(cmd, c)
			return nil
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write (default DIR/<name of DIR>.wasm)")
	return cmd
}

// write saves a build. One that goes to the home's plugins directory is checked as an installation is.
func write(m manage.Manager, c *manage.Candidate, file string) error {
	if absolute, err := filepath.Abs(file); err == nil && absolute == m.File(c.Name) {
		return m.Update(c)
	}
	if err := m.CheckLoads(c); err != nil {
		return err
	}
	return c.Save(file)
}

func projectDir(args []string) (string, error) {
	dir := cmp.Or(strings.Join(args, ""), ".")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory: dsh plugin new makes a project", dir)
	}
	return dir, nil
}

func devCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "dev [DIR]",
		Short: "Rebuild a project on each save, and deliver it to every running dsh",
		Long: `Build the project in DIR, or in the current directory, now and on each save, until you press Ctrl-C.

Each good build goes to the home's plugins directory under the name of DIR, where every running dsh
picks it up. After a compiler error, the last good build goes on serving. A build has the grants of
its row and never gains any: dsh plugin add gives them. The last build stays installed.`,
		Example: "  dsh plugin dev greet",
		Args:    cobra.MaximumNArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			dir, err := projectDir(args)
			if err != nil {
				return err
			}
			if err := manage.CheckName(m.Options, nameOf(dir)); err != nil {
				return err
			}
			root, err := filepath.Abs(dir)
			if err == nil {
				root, err = filepath.EvalSymlinks(root)
			}
			if err != nil {
				return err
			}
			say(cmd, "Watching %s. Press Ctrl-C to stop.", dir)
			ctx, built := cmd.Context(), "nothing"
			watch.Run(ctx, func() []string { dirs, _ := sources(root, m.Info.Home); return dirs }, func() {
				_, state := sources(root, m.Info.Home)
				if state == built {
					return
				}
				built = state
				if err := deliver(cmd, m, dir); err != nil && ctx.Err() == nil {
					const format = "%s\nNothing was delivered. Waiting for the next save.\n"
					fmt.Fprintf(cmd.ErrOrStderr(), format, text.Inert(err.Error()))
				}
			})
			return launch.Exit(launch.ServerExitCode(ctx))
		}),
	}
}

// sources lists a project's directories, and sums up the state of its files. It
// leaves out what builds, editors and dsh itself write.
func sources(root, home string) (dirs []string, state string) {
	var files strings.Builder
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // it has just gone, or is not ours to read
		}
		name := entry.Name()
		ignored := path != root && (name[0] == '.' || path == home || path == filepath.Join(root, "target"))
		switch {
		case entry.IsDir() && ignored:
			return fs.SkipDir
		case entry.IsDir():
			dirs = append(dirs, path)
		case !ignored && !strings.HasSuffix(name, "~") &&
			!slices.Contains([]string{".wasm", ".log", ".lock"}, filepath.Ext(name)):
			if info, err := os.Stat(path); err == nil {
				fmt.Fprintln(&files, path, info.Size(), info.ModTime().UnixNano())
			}
		}
		return nil
	})
	return dirs, files.String()
}

func deliver(cmd *cobra.Command, m manage.Manager, dir string) error {
	started := time.Now()
	c, err := examine(cmd, m, dir, nameOf(dir))
	if err != nil {
		return err
	}
	if missing := manage.Without(c.Wanted, c.Held); len(missing) > 0 {
		defer say(cmd, "It also asks for %s. To decide, run: dsh plugin add %s", strings.Join(missing, ", "), dir)
	}
	if err := m.Update(c); err != nil {
		return err
	}
	say(cmd, "Delivered %s (%.12s) in %s.", m.File(c.Name), c.Hash, time.Since(started).Round(10*time.Millisecond))
	if len(c.Held) > 0 {
		say(cmd, "It has the grants %s.", strings.Join(c.Held, ", "))
	}
	noteConfig(cmd, c)
	return nil
}
