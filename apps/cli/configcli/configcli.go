// Package configcli is dsh config, which checks and edits the user's patch files.
package configcli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Command returns dsh config.
func Command(launcher apps.Launcher) *cobra.Command {
	group := apps.Group("config", "Check the configuration, and change a row of it",
		checkCommand(launcher), setCommand(launcher),
		unsetCommand(launcher),
		switchCommand(launcher, "enable", "on", false), switchCommand(launcher, "disable", "off", true))
	group.Long = "Check the configuration, and change a row of it. " +
		"To see the rows, run dsh --profile NAME --dump-config.\n\n" + whichFile
	return group
}

func checkCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Check every layer, config and plugin file",
		Long: `Check the profile's bundles and patch files, and the plugin, config and manifest of each
enabled row. Each .wasm file is also compiled, and mounted on trial beside the built-in plugins.
No model is asked and no MCP server is started. The exit code is 1 if there are errors.

To see which built-in rows wait for a service, run dsh plugin list.`,
		Example: "  dsh config check\n  dsh config check --profile web --patch ~/patches/mine.yml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, options, err := launcher.Prepare()
			if err != nil {
				return err
			}
			defer options.Host.Close()
			layers, err := options.Profile.Read()
			if err != nil && len(layers.Bundles) == 0 {
				return err
			}
			checked := loader.Check(options, layers)
			for _, warning := range checked.Tree.Warnings {
				slog.New(info.Stderr.(slog.Handler)).Warn(warning)
			}
			rows := checked.Tree.All()
			if err := errors.Join(err, checked.Err, problems(checked, rows)); err != nil {
				return err
			}
			if err := (manage.Manager{Info: info, Options: options}).CheckModules(layers); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "No errors in the %d rows of profile %s.\n", len(rows), info.Profile)
			return nil
		},
	}
}

func problems(checked loader.Checked, rows []*compose.Row) error {
	var all []error
	for _, row := range rows {
		all = append(all, checked.Problems[row.ID])
		for _, grant := range row.Grants {
			if _, err := bridge.DescribeGrant(grant); err != nil {
				all = append(all, row.PlaceOf("grants").Errorf("row %s: %w", row.ID, err))
			}
		}
	}
	return errors.Join(all...)
}
