package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/bridge/apidoc"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/ctxsvc/host/compat"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/launch/suspend"
	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/plugins"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const shutdownLimit = 5 * time.Second

// Launcher holds dsh's own flags, and boots what they describe. It is the apps.Launcher that
// commands get.
type Launcher struct {
	extra      []plugin.Definition
	suspension *suspend.Guard
	console    *terminal.Console

	profile, permission string
	remote              string
	patches, pluginDirs []string
	addedDirs           []string
	dump, dumpDefault   bool
	print               bool
}

// New returns a launcher of the standard plugins and the extra ones. In every profile, an extra
// plugin that no row names gets a row whose id is its name. It fails if a name is taken.
func New(extra ...plugin.Definition) (*Launcher, error) {
	for i, definition := range extra {
		if err := checkExtra(definition, extra[:i]); err != nil {
			return nil, fmt.Errorf("extra plugin %d of this program: %w", i+1, err)
		}
	}
	return &Launcher{extra: extra, console: terminal.NewConsole(os.Stderr)}, nil
}

func checkExtra(definition plugin.Definition, earlier []plugin.Definition) error {
	name := definition.Name
	isNamesake := func(other plugin.Definition) bool { return other.Name == name }
	isShipped := func(entry plugins.Entry) bool { return entry.Name == name }
	switch {
	case definition.Configure == nil:
		return errors.New("it is empty: make it with plugin.Define or plugin.Simple")
	case !regexp.MustCompile(`^\w[\w-]*$`).MatchString(name):
		return fmt.Errorf("%q cannot be its name: use letters, digits, - and _", name)
	case slices.ContainsFunc(earlier, isNamesake):
		return fmt.Errorf("an earlier one is also named %q: rename one of them", name)
	case slices.ContainsFunc(Standard(), isNamesake) || slices.ContainsFunc(plugins.Index(), isShipped):
		return fmt.Errorf("%q is the name of a standard plugin: rename yours, "+
			"and disable the standard one's row if yours replaces it", name)
	}
	return nil
}

// Prepare works out what would be booted, and reads no patch file yet.
func (l *Launcher) Prepare() (*launch.Info, loader.Options, error) {
	info, err := l.describe()
	if err != nil {
		return nil, loader.Options{}, err
	}
	if err := manage.Recover(info); err != nil {
		return nil, loader.Options{}, err
	}
	host := wasm.NewHost(info.HomePath("cache", "wasm"), bridge.Bindings()...)
	options := loader.Options{
		Profile: compose.Profile{Name: info.Profile, Shipped: dsh.Shipped, Home: info.Home, Patches: info.PatchFiles},
		Native:  append(compat.Accept(Standard()), l.extra...),
		Shipped: plugins.Shipped(),
		Host:    host.WithAdapter(bridge.Extism).WithLanguage(jsplugin.Language{}).WithCompilerProcess().WithRelease(Version),

		PluginDirs: info.PluginDirs,
		HasState:   func(name string) bool { return len(plugindata.Stored(info, name)) > 0 },
		Env:        info.Env.All(),
		Cwd:        info.Cwd,
	}
	for _, definition := range l.extra {
		options.DefaultRows = append(options.DefaultRows, definition.Name)
	}
	return info, options, nil
}

// API describes what plugins may use.
func (l *Launcher) API() apidoc.API {
	return apidoc.Describe(wasm.NewHost("", bridge.Bindings()...).Bindings(), sessionEvents())
}

// describe checks the flags, and reads the environment.
func (l *Launcher) describe() (*launch.Info, error) {
	if slices.Contains(slices.Concat(l.patches, l.pluginDirs, l.addedDirs), "") {
		return nil, errors.New("--patch, --plugins and --add-dir need a path")
	}
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	pluginDirs, addedDirs := absolute(cwd, l.pluginDirs), absolute(cwd, l.addedDirs)
	if err := checkDirectories("--plugins", pluginDirs); err != nil {
		return nil, err
	}
	if err := checkDirectories("--add-dir", addedDirs); err != nil {
		return nil, err
	}
	warn := func(err error) { slog.New(l.console).Warn(err.Error()) }
	profile := cmp.Or(l.profile, headlessProfile)
	ownPlugins, sharedPlugins := compose.Profile{Name: profile, Home: home}.PluginDirs()
	return &launch.Info{
		Version:    Version,
		Profile:    profile,
		Home:       home,
		Cwd:        cwd,
		PluginDirs: append([]string{sharedPlugins, ownPlugins}, pluginDirs...),
		PatchFiles: absolute(cwd, l.patches),
		AddedDirs:  addedDirs,
		Remote:     l.remote,
		Env:        launch.ReadEnv(os.Environ(), cwd, home, warn),
		Stdin:      os.Stdin,
		Stdout:     os.Stdout,
		Stderr:     l.console,

		Permission: l.permission,
		// A server opens sessions that the command line did not name.
		PermissionOnResume: profile == chatProfile || profile == headlessProfile,
	}, nil
}

func checkDirectories(flag string, dirs []string) error {
	for _, dir := range dirs {
		if stat, err := os.Stat(dir); err != nil || !stat.IsDir() {
			return fmt.Errorf("%s %s is not a directory", flag, dir)
		}
	}
	return nil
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
func (l *Launcher) Inspect(ctx context.Context, use func(c *cordis.Context, bootErr error) error) error {
	info, options, err := l.Prepare()
	if err != nil {
		return err
	}
	info.Signals, info.Suspension = ctx, l.suspension
	root := cordis.New(slog.New(info.Stderr.(slog.Handler)))
	defer dispose(root)
	if err := root.Defer("plugin host", options.Host.Close); err != nil {
		return err
	}
	if err := launch.Key.Provide(root, info); err != nil {
		return err
	}
	bootErr := loader.New(options).Boot(root)
	if bootErr == nil {
		bootErr = context.Cause(ctx)
	}
	if bootErr == nil {
		bootErr = l.checkPermission(root)
	}
	if bootErr == nil {
		bootErr = reachRemote(ctx, root, info)
	}
	return use(root, bootErr)
}

// dispose gives up on plugins that take too long, so that the process can end.
func dispose(root *cordis.Context) {
	disposed := make(chan struct{})
	go func() {
		root.Instance().Dispose()
		close(disposed)
	}()
	select {
	case <-disposed:
	case <-time.After(shutdownLimit):
		root.Logger().Warn("some plugins did not stop in time")
	}
}

// Boot is Inspect for work that needs every required row.
func (l *Launcher) Boot(ctx context.Context, use func(*cordis.Context) error) error {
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
