package launcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/chat"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

func (l *Launcher) runProfile(cmd *cobra.Command, args []string) error {
	args, err := l.chooseProfile(cmd, args)
	if err != nil {
		return err
	}
	if l.dump || l.dumpDefault {
		return l.dumpConfig(args)
	}
	ctx, restore := cmd.Context(), func() {}
	if l.profile == chatProfile {
		ctx, restore = chat.DrawEarly(ctx, Version, l.console, args)
		defer restore()
	}
	return l.Boot(ctx, func(c *cordis.Context) error {
		app, ok := launch.AppKey.Get(c)
		if !ok {
			restore()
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
	watched := strings.Join(info.PluginDirs, ", ")
	c.Logger().Info(fmt.Sprintf("profile %s is running; watching its patch files and %s", info.Profile, watched))
	<-ctx.Done()
	return launch.ServerExitCode(ctx)
}

func (l *Launcher) dumpConfig(args []string) error {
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
