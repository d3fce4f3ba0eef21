package plugincli

import (
	"cmp"
	"encoding/json"
	"fmt"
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
		Use:   "inspect FILE",
		Short: "Show what a .wasm file adds and asks for",
		Long: "Show what a .wasm file adds and asks for. " +
			"It is run with no grants, only to describe itself, and is not installed.",
		Example: "  dsh plugin inspect greet/greet.wasm",
		Args:    cobra.ExactArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			c, err := examine(cmd, m, args[0], nameOf(args[0]))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd, map[string]any{
					"name":     c.Name,
					"hash":     c.Hash,
					"bytes":    len(c.Data),
					"grants":   c.Wanted,
					"manifest": c.Manifest,
				})
			}
			show(cmd, c)
			noteConfig(cmd, c)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole manifest as JSON")
	return cmd
}

func printJSON(cmd *cobra.Command, value any) error {
	return terminal.Print(cmd.OutOrStdout(), string(jsonx.Pretty(jsonx.Must(value))))
}

// show keeps each of the plugin's own strings to a line, so that it cannot forge one of ours.
func show(cmd *cobra.Command, c *manage.Candidate) {
	item := func(label, format string, args ...any) {
		say(cmd, "  %-9s%s", label, text.Line(fmt.Sprintf(format, args...), 400))
	}
	say(cmd, "%s (ABI %d, %d KiB, %.12s)", c.Name, c.Manifest.ABI, len(c.Data)>>10, c.Hash)
	for _, line := range c.Adds() {
		item("adds", "%s", line.Text)
	}
	item("injects", "%s", cmp.Or(strings.Join(c.Manifest.Inject, ", "), "no services"))
	config, _ := jsonx.Decode[struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}](c.Manifest.Config)
	if len(config.Properties) > 0 {
		item("config", "%s", strings.Join(slices.Sorted(maps.Keys(config.Properties)), ", "))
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
			c.Name, text.Line(c.Unready.Error(), 1000))
	}
}
