package plugincli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

func addCommand(launcher apps.Launcher) *cobra.Command {
	var given consent
	var rename string
	cmd := &cobra.Command{
		Use:   "add FILE|DIR",
		Short: "Install a .wasm file or a project, with the grants that you accept",
		Long: `Show what a .wasm file, or the project in DIR, adds and asks for; put it in the home's plugins
directory; and record the grants that you accept in the home's cordis.patch.yml.

On a terminal you are asked about each grant. Elsewhere, a plugin that asks for any needs --yes or --grant.
A plugin that replaces another keeps its config and none of its grants.`,
		Example: "  dsh plugin add greet\n  dsh plugin add review.wasm --grant workflowEngine",
		Args:    cobra.ExactArgs(1),
		RunE: withOptions(launcher, func(cmd *cobra.Command, options loader.Options, args []string) error {
			name := cmp.Or(rename, nameOf(args[0]))
			if err := checkName(options, name); err != nil {
				return fmt.Errorf("%w (--name gives it one)", err)
			}
			rows, err := rowsOf(options, name)
			if err != nil {
				return err
			}
			if err := checkRows(rows, name); err != nil {
				return err
			}
			return examine(cmd, options, args[0], name, func(c *candidate) error {
				c.show(cmd)
				if err := install(cmd, options, c, given); err != nil {
					return err
				}
				if c.unready != nil {
					c.noteConfig(cmd)
					return nil
				}
				return confirmStart(cmd, launcher, c)
			})
		}),
	}
	cmd.Flags().BoolVarP(&given.yes, "yes", "y", false, "accept every grant that it asks for")
	cmd.Flags().StringArrayVar(&given.grants, "grant", nil,
		"give it this `GRANT`, and ask about no others (repeatable; --grant= gives none)")
	cmd.Flags().StringVar(&rename, "name", "", "install it as `NAME` (default: that of FILE or DIR)")
	return cmd
}

func checkRows(rows []*compose.Row, name string) error {
	if len(rows) == 0 {
		return fmt.Errorf("a plugin named %s would not be loaded, "+
			"since another plugin's row has that id: choose another name", name)
	}
	return nil
}

func install(cmd *cobra.Command, options loader.Options, c *candidate, given consent) error {
	rows := rowsAnywhere(options, c.name)
	before := grantsOf(options, c.name, rows)
	// Only the row that is named after the plugin is ours to change.
	fixed := grantsOf(options, c.name, slices.DeleteFunc(rows, func(row *compose.Row) bool { return row.ID == c.name }))
	for _, grant := range without(fixed, c.wanted) {
		say(cmd, "  inherits %s", describeGrant(grant))
	}
	accepted, err := given.decide(cmd, union(c.wanted, fixed))
	if err != nil {
		return err
	}
	if refused := without(fixed, accepted); len(refused) > 0 {
		return fmt.Errorf("nothing was installed: as %s it would inherit %s, "+
			"from a shipped module or from other rows; accept that, or give it another --name",
			c.name, strings.Join(refused, ", "))
	}
	if err := c.try(accepted); err != nil {
		return fmt.Errorf("nothing was installed, since it cannot start without what you declined: %w", err)
	}
	// At no moment does either version have a grant that was meant for the other alone.
	own := without(accepted, options.FindShipped(c.name).Grants)
	file := installedFile(options, c.name)
	if err := setGrants(options, c.name, without(own, without(own, before))); err != nil {
		return err
	}
	if err := save(file, c.data); err != nil {
		return err
	}
	if err := setGrants(options, c.name, own); err != nil {
		return err
	}
	if withdrawn := without(before, accepted); len(withdrawn) > 0 {
		say(cmd, "Withdrew what the row was granted before: %s.", strings.Join(withdrawn, ", "))
	}
	say(cmd, "Installed %s. Grants: %s.", file, cmp.Or(strings.Join(accepted, ", "), "none"))
	return nil
}

// confirmStart boots the profile, since only that shows a missing service or a clash of tool names.
func confirmStart(cmd *cobra.Command, launcher apps.Launcher, installed *candidate) error {
	return launcher.Inspect(cmd.Context(), func(c *cordis.Context, _ error) error {
		for _, row := range loader.Key.Use(c).Rows() {
			switch {
			case row.Name != installed.name:
			case row.State == loader.Disabled:
				say(cmd, "Row %s is disabled: dsh config enable %[1]s switches it on.", row.ID)
			case row.Error != "":
				return fmt.Errorf("%s is installed but does not start: "+
					"add a version that does, or run dsh plugin remove %[1]s", installed.name)
			}
		}
		return nil
	})
}

func removeCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove an installed plugin and its grants",
		Long: `Remove a plugin from the home's plugins directory, and its row's entries from your patch files.
If it replaced a shipped module, that comes back and keeps the row's config.`,
		Example: "  dsh plugin remove greet",
		Args:    cobra.ExactArgs(1),
		RunE: withOptions(launcher, func(cmd *cobra.Command, options loader.Options, args []string) error {
			name := strings.TrimSuffix(args[0], ".wasm")
			file := installedFile(options, name)
			if !exists(file) || nameOf(file) != name {
				return fmt.Errorf("there is no %s.wasm in %s (dsh config disable switches any row off)",
					name, options.PluginDirs[0])
			}
			if _, err := rowsOf(options, name); err != nil {
				return err
			}
			return uninstall(cmd, options, name)
		}),
	}
}

func uninstall(cmd *cobra.Command, options loader.Options, name string) error {
	rows, replacement := rowsAnywhere(options, name), options.FindShipped(name).Module != nil
	for _, row := range rows {
		if !row.Fallback && !replacement {
			return row.Place.Errorf("row %s names this plugin, and could not start without it: "+
				"delete the row first", row.ID)
		}
	}
	if err := os.Remove(installedFile(options, name)); err != nil {
		return err
	}
	say(cmd, "Removed %s.", installedFile(options, name))
	if state := filepath.Join(options.Profile.Home, "plugin-state", name+".json"); exists(state) {
		say(cmd, "What it stored stays in %s, for the next plugin of that name.", state)
	}
	if replacement {
		return setGrants(options, name, nil)
	}
	return forget(cmd, options, rows)
}

// forget removes the entries of a plugin's row from the user's files, and prints
// any config that goes with them.
func forget(cmd *cobra.Command, options loader.Options, rows []*compose.Row) (err error) {
	var done []string
	for _, row := range rows {
		files := without(row.PatchedBy, slices.Concat(done, options.Profile.Patches))
		if len(files) > 0 && row.Config != nil {
			var was strings.Builder
			err = errors.Join(err, (&compose.Tree{Rows: []*compose.Row{row}}).Dump(&was))
			say(cmd, "Its row was:\n%s", strings.TrimSpace(was.String()))
		}
		for _, file := range files {
			err = errors.Join(err, compose.EditPatch(file, row.ID, nil, compose.Change{}))
		}
		done = append(done, files...)
	}
	return err
}
