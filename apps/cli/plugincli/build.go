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
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/watch"
)

func buildCommand(launcher apps.Launcher) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Build a project into one file",
		Long: `Build the project in DIR, or in the current directory, and check that dsh can load the result.
The output is replaced in one step, and only by a good module, so it may be in a watched directory.`,
		Example: "  dsh plugin build greet\n  dsh plugin build greet -o ~/.dsh/plugins/greet.wasm",
		Args:    cobra.MaximumNArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			dir, err := projectDir(args)
			if err != nil {
				return err
			}
			if exists(output) && !isBuilt(output) {
				return notBuilt(output)
			}
			data, err := m.Build(cmd.Context(), dir, cmd.ErrOrStderr())
			if err != nil {
				return fmt.Errorf("%s: %w", dir, err)
			}
			file := cmp.Or(output, filepath.Join(dir, nameOf(dir)+wasm.Extension(data)))
			if exists(file) && !isBuilt(file) {
				return notBuilt(file)
			}
			c, err := m.Identify(nameOf(file), data)
			if err != nil {
				return fmt.Errorf("%s: %w", dir, err)
			}
			if err := write(m, c, file); err != nil {
				return err
			}
			say(cmd, "Built %s (%.12s).", file, c.Hash)
			noteConfig(cmd, c)
			return nil
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write (default DIR/<name of DIR>.wasm, or .js)")
	return cmd
}

// nameOf returns the name of a module's file or a project's directory.
func nameOf(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return wasm.NameOf(path)
}

// isBuilt tells an earlier build from a file that someone wrote.
func isBuilt(file string) bool {
	data, _ := text.ReadFile(file) // What cannot be read is not ours to replace.
	return filepath.Ext(file) == ".wasm" || jsplugin.IsBundle(data)
}

func notBuilt(file string) error {
	return fmt.Errorf("%s exists and is not a .wasm file or a built script, so it is left as it is: "+
		"give -o another file", file)
}

// write saves a build. One that goes to the home's plugins directory is checked as an installation is.
func write(m manage.Manager, c *manage.Candidate, file string) error {
	if absolute, err := filepath.Abs(file); err == nil && absolute == cmp.Or(m.File(c.Name), m.FileFor(c)) {
		return m.Deliver(manage.Uploaded(c.Name, c))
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

Each good build goes to the home's plugins directory under its manifest's name, where every running dsh
picks it up. After a compiler error, the last good build goes on serving. A build has the grants of
its row and never gains any: dsh plugin add gives them. The last build stays installed.`,
		Example: "  dsh plugin dev greet",
		Args:    cobra.MaximumNArgs(1),
		RunE: withScope(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			dir, err := projectDir(args)
			if err != nil {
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
		ignored := path != root && (name[0] == '.' || name == "node_modules" ||
			path == home || path == filepath.Join(root, "target"))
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
	p, err := m.Fetch(cmd.Context(), manage.Request{Source: dir, Progress: cmd.ErrOrStderr()})
	if err != nil {
		return err
	}
	if shared := m.For(""); shared.Installed(p.Name) {
		m = shared
	}
	for _, c := range p.Plugins {
		if missing := manage.Without(c.Wanted, c.Held); len(missing) > 0 {
			defer say(cmd, "It also asks for %s. To decide, run: dsh plugin add %s", strings.Join(missing, ", "), dir)
		}
	}
	if err := m.Deliver(p); err != nil {
		return err
	}
	for _, c := range p.Plugins {
		say(cmd, "Delivered %s (%.12s) in %s.", m.File(c.Name), c.Hash, time.Since(started).Round(10*time.Millisecond))
		if len(c.Held) > 0 {
			say(cmd, "It has the grants %s.", strings.Join(c.Held, ", "))
		}
		noteConfig(cmd, c)
	}
	return nil
}
