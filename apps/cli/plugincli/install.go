package plugincli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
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
A plugin that replaces another keeps its config and none of its grants. It is compiled and tried first:
if it could not start, or would stop another plugin from starting, nothing changes.`,
		Example: "  dsh plugin add greet\n  dsh plugin add review.wasm --grant workflowEngine",
		Args:    cobra.ExactArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			name := cmp.Or(rename, nameOf(args[0]))
			if err := manage.CheckName(m.Options, name); err != nil {
				return fmt.Errorf("%w (--name gives it one)", err)
			}
			if err := m.CheckPlace(name); err != nil {
				return err
			}
			c, err := examine(cmd, m, args[0], name)
			if err != nil {
				return err
			}
			show(cmd, c)
			return install(cmd, m, c, given)
		}),
	}
	cmd.Flags().BoolVarP(&given.yes, "yes", "y", false, "accept every grant that it asks for")
	cmd.Flags().StringArrayVar(&given.grants, "grant", nil,
		"give it this `GRANT`, and ask about no others (repeatable; --grant= gives none)")
	cmd.Flags().StringVar(&rename, "name", "", "install it as `NAME` (default: that of FILE or DIR)")
	return cmd
}

func install(cmd *cobra.Command, m manage.Manager, c *manage.Candidate, given consent) error {
	for _, grant := range manage.Without(c.Inherited, c.Wanted) {
		say(cmd, "  inherits %s", describeGrant(grant))
	}
	accepted, err := given.decide(cmd, manage.Union(c.Wanted, c.Inherited))
	if err != nil {
		return err
	}
	rows, err := m.Install(c, accepted)
	if err != nil {
		return fmt.Errorf("nothing was installed: %w", err)
	}
	if withdrawn := manage.Without(c.Held, accepted); len(withdrawn) > 0 {
		say(cmd, "Withdrew what the row was granted before: %s.", strings.Join(withdrawn, ", "))
	}
	say(cmd, "Installed %s. Grants: %s.", m.File(c.Name), cmp.Or(strings.Join(accepted, ", "), "none"))
	noteConfig(cmd, c)
	for _, row := range rows {
		if row.State == loader.Disabled {
			say(cmd, "Row %s is disabled: dsh config enable %[1]s switches it on.", row.ID)
		} else if len(row.Waiting) > 0 {
			say(cmd, "Row %s starts once a plugin provides %s.", row.ID, strings.Join(row.Waiting, ", "))
		}
	}
	return nil
}

func removeCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove an installed plugin and its grants",
		Long: `Remove a plugin from the home's plugins directory, and its row's entries from your patch files.
If it replaced a shipped module, that comes back and keeps the row's config.`,
		Example: "  dsh plugin remove greet",
		Args:    cobra.ExactArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			name := strings.TrimSuffix(args[0], ".wasm")
			if !m.Installed(name) {
				return fmt.Errorf("there is no %s.wasm in %s (dsh config disable switches any row off)",
					name, m.Info.HomePath("plugins"))
			}
			config, err := m.Remove(name)
			if err != nil {
				return err
			}
			say(cmd, "Removed %s.", m.File(name))
			if state := m.Info.HomePath("plugin-state", name+".json"); exists(state) {
				say(cmd, "What it stored stays in %s, for the next plugin of that name.", state)
			}
			if config != "" {
				say(cmd, "Its row was:\n%s", config)
			}
			return nil
		}),
	}
}
