package plugincli

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

func inspectCommand(launcher apps.Launcher) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect SOURCE",
		Short: "Show what a plugin adds and asks for",
		Long: "Show what a plugin adds and asks for. SOURCE is as for dsh plugin add. " +
			"It is run with no grants, only to describe itself, and is not installed.",
		Example: "  dsh plugin inspect greet/greet.wasm",
		Args:    cobra.ExactArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			p, err := m.Fetch(cmd.Context(), manage.Request{Source: args[0], Progress: cmd.ErrOrStderr()})
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, describe(p))
			}
			show(cmd, p)
			for _, c := range p.Plugins {
				noteConfig(cmd, c)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole manifest as JSON")
	return cmd
}

func printJSON(cmd *cobra.Command, value any) error {
	return terminal.Print(cmd.OutOrStdout(), string(jsonx.Pretty(jsonx.Must(value))))
}

func describe(p *manage.Package) map[string]any {
	var plugins []map[string]any
	for _, c := range p.Plugins {
		plugins = append(plugins, map[string]any{
			"name": c.Name, "hash": c.Hash, "bytes": len(c.Data), "grants": c.Wanted, "manifest": c.Manifest,
		})
	}
	if !p.Bundle {
		return plugins[0]
	}
	return map[string]any{"name": p.Name, "version": p.Version, "plugins": plugins, "changes": p.Excess}
}

// title is a name and a version, if there is one.
func title(name, version string) string {
	return strings.TrimSpace(name + " " + text.Line(version, 60))
}

func show(cmd *cobra.Command, p *manage.Package) {
	if len(p.Plugins) != 1 {
		say(cmd, "%s is a bundle of %d plugins. %s", title(p.Name, p.Version), len(p.Plugins), text.Line(p.Description, 200))
	}
	for _, c := range p.Plugins {
		if len(p.Plugins) == 1 {
			showPlugin(cmd, c, p.Version, p.Description)
		} else {
			showPlugin(cmd, c, c.Manifest.Version, c.Manifest.Description)
		}
	}
	if len(p.Excess) > 0 {
		say(cmd, "Its patch also does this, which no grant confines:\n  %s", strings.Join(p.Excess, "\n  "))
	}
}

// showPlugin keeps each of the plugin's own strings to a line, so that it cannot forge one of ours.
func showPlugin(cmd *cobra.Command, c *manage.Candidate, version, description string) {
	item := func(label, value string) { say(cmd, "  %-9s%s", label, text.Line(value, 400)) }
	say(cmd, "%s (ABI %d, %d KiB, %.12s)", title(c.Name, version), c.Manifest.ABI, len(c.Data)>>10, c.Hash)
	if description != "" {
		item("about", description)
	}
	for _, line := range c.Adds() {
		item("adds", line.Text)
	}
	item("injects", cmp.Or(strings.Join(c.Manifest.Inject, ", "), "no services"))
	config, _ := jsonx.Decode[struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}](c.Manifest.Config)
	if len(config.Properties) > 0 {
		item("config", strings.Join(slices.Sorted(maps.Keys(config.Properties)), ", "))
	}
	for _, grant := range c.Wanted {
		say(cmd, "  asks for %s", describeGrant(grant))
	}
	if len(c.Wanted) == 0 {
		say(cmd, "  asks for no grants")
	}
}

// describeGrant never shortens, since the end of a path or host may change its meaning.
func describeGrant(grant string) string {
	meaning, _ := bridge.DescribeGrant(grant)
	return grant + " (to " + meaning.Text + ")"
}

func noteConfig(cmd *cobra.Command, c *manage.Candidate) {
	if c.Unready != nil {
		say(cmd, "It needs config before it can start, which dsh config set %s KEY=VALUE gives it: %s",
			c.Rows[0], text.Line(c.Unready.Error(), 1000))
	}
}
