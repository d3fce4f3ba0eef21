package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/host/compat"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/suspend"
	"github.com/dsh-go/dsh/plugins"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const shutdownLimit = 5 * time.Second

// launcher holds dsh's own flags, and boots what they describe.
type launcher struct {
	profile             string
	patches, pluginDirs []string
	addedDirs           []string
	dump, dumpDefault   bool
	suspension          *suspend.Guard
}

// Prepare works out what would be booted, and reads no patch file yet.
func (l *launcher) Prepare() (*launch.Info, loader.Options, error) {
	if slices.Contains(slices.Concat(l.patches, l.pluginDirs, l.addedDirs), "") {
		return nil, loader.Options{}, errors.New("--patch, --plugins and --add-dir need a path")
	}
	cwd, cwdErr := os.Getwd()
	home, err := homeDir()
	if err = errors.Join(err, cwdErr); err != nil {
		return nil, loader.Options{}, err
	}
	stderr := terminal.NewConsole(os.Stderr)
	env := launch.ReadEnv(os.Environ(), cwd, home, func(err error) { slog.New(stderr).Warn(err.Error()) })
	info := &launch.Info{Version: version, Profile: cmp.Or(l.profile, "headless"), Home: home, Cwd: cwd, Env: env,
		PluginDirs: absolute(cwd, append([]string{filepath.Join(home, "plugins")}, l.pluginDirs...)),
		Stdin:      os.Stdin, Stdout: os.Stdout, Stderr: stderr}
	for _, dir := range info.PluginDirs[1:] {
		if stat, err := os.Stat(dir); err != nil || !stat.IsDir() {
			return nil, loader.Options{}, fmt.Errorf("--plugins %s is not a directory", dir)
		}
	}
	info.AddedDirs = absolute(cwd, l.addedDirs)
	for _, dir := range info.AddedDirs {
		if stat, err := os.Stat(dir); err != nil || !stat.IsDir() {
			return nil, loader.Options{}, fmt.Errorf("--add-dir %s is not a directory", dir)
		}
	}
	info.PatchFiles = absolute(cwd, l.patches)
	return info, loader.Options{
		Profile:    compose.Profile{Name: info.Profile, Shipped: dsh.Shipped, Home: home, Patches: info.PatchFiles},
		Native:     compat.Accept(nativePlugins()),
		Shipped:    plugins.Shipped(),
		Host:       wasm.NewHost(info.HomePath("cache", "wasm"), bridge.Bindings()...).WithAdapter(bridge.Extism).WithCompilerProcess(),
		PluginDirs: info.PluginDirs,
		Env:        env.All(),
		Cwd:        cwd,
	}, nil
}

func homeDir() (string, error) {
	home := os.Getenv("DSH_HOME")
	if strings.TrimSpace(home) == "" {
		home = "~/.dsh"
	}
	home, err := fs.ExpandHome(os.Getenv("HOME"), home)
	if err != nil {
		return "", fmt.Errorf("cannot find a home directory (%w): set DSH_HOME", err)
	}
	return filepath.Abs(home)
}

func absolute(cwd string, paths []string) (resolved []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(cwd, path)
		}
		resolved = append(resolved, filepath.Clean(path))
	}
	return resolved
}

// Inspect boots the profile, calls use with the root context even if some rows
// did not start, and disposes the tree.
func (l *launcher) Inspect(ctx context.Context, use func(c *cordis.Context, bootErr error) error) error {
	info, options, err := l.Prepare()
	if err != nil {
		return err
	}
	info.Signals, info.Suspension = ctx, l.suspension
	root := cordis.New(slog.New(info.Stderr.(slog.Handler)))
	defer func() {
		disposed := make(chan struct{})
		go func() { root.Instance().Dispose(); close(disposed) }()
		select {
		case <-disposed:
		case <-time.After(shutdownLimit):
			root.Logger().Warn("some plugins did not stop in time")
		}
	}()
	if err := errors.Join(root.Defer("plugin host", options.Host.Close), launch.Key.Provide(root, info)); err != nil {
		return err
	}
	return use(root, cmp.Or(loader.New(options).Boot(root), context.Cause(ctx)))
}

// Boot is Inspect for work that needs every required row.
func (l *launcher) Boot(ctx context.Context, use func(*cordis.Context) error) error {
	return l.Inspect(ctx, func(c *cordis.Context, err error) error {
		if err != nil {
			return err
		}
		if err := loader.Key.Use(c).Watch(); err != nil {
			return err
		}
		return use(c)
	})
}

func (l *launcher) runProfile(cmd *cobra.Command, args []string) error {
	switch {
	case l.profile == "":
		return errors.New(`choose a profile, as in dsh --profile headless "your task" (see dsh --help)`)
	case l.dump || l.dumpDefault:
		return l.dumpConfig(args)
	}
	ctx := cmd.Context()
	return l.Boot(ctx, func(c *cordis.Context) error {
		app, ok := launch.AppKey.Get(c)
		if !ok {
			app = func(ctx context.Context, args []string) int { return stayUp(ctx, c, cmd, args) }
		}
		return launch.Exit(app(ctx, args))
	})
}

// stayUp is the front end of a profile that has none.
func stayUp(ctx context.Context, c *cordis.Context, cmd *cobra.Command, args []string) int {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		_ = cmd.Help()
		return 0
	}
	info := launch.Key.Use(c)
	c.Logger().Info(fmt.Sprintf("profile %s is running; watching its patch files and %s", info.Profile, strings.Join(info.PluginDirs, ", ")))
	<-ctx.Done()
	return launch.ServerExitCode(ctx)
}

func (l *launcher) dumpConfig(args []string) error {
	switch {
	case l.dump && l.dumpDefault:
		return errors.New("give --dump-config or --dump-default-config, not both")
	case len(args) > 0:
		return fmt.Errorf("a config dump takes no arguments for the profile, such as %q", args[0])
	case l.dumpDefault && len(l.patches) > 0:
		return errors.New("--dump-default-config shows no patches: use --dump-config with --patch")
	}
	info, options, err := l.Prepare()
	if err != nil {
		return err
	}
	composeRows := loader.New(options).Compose
	if l.dumpDefault {
		composeRows = options.Profile.ComposeBundles
	}
	tree, err := composeRows()
	if err != nil {
		return err
	}
	for _, warning := range tree.Warnings {
		slog.New(info.Stderr.(slog.Handler)).Warn(warning)
	}
	return tree.Dump(info.Stdout)
}

// onSignals returns a context that the first SIGINT or SIGTERM ends. A second, or
// a shutdown that takes too long, ends the process.
func onSignals() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		last := <-signals
		cancel(launch.Signalled(last.(syscall.Signal)))
		select {
		case last = <-signals:
		case <-time.After(shutdownLimit):
		}
		os.Exit(launch.Signalled(last.(syscall.Signal)).ExitCode())
	}()
	return ctx
}
