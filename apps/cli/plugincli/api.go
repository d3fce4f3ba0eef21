package plugincli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/runtime/abi"
)

func apiCommand(launcher apps.Launcher) *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:   "api [NAME...]",
		Short: "Print the host's API as JSON Schemas, or as types for TypeScript or Rust",
		Long: `Print the JSON Schemas of the manifest, the methods and the session events, or only of those that you name.

A method of kind "hook" is registered in the manifest with a spec; dsh then sends it requests and takes
its replies. The plugin sends a request to a "call", or to a "stream", whose items come before the reply.
To use a method, a plugin must inject its service, and the plugin's row must have its grant. A requestGrant,
such as http:HOST, depends on the request.`,
		Example: "  dsh plugin api tools.register turn/end\n  dsh plugin api --lang ts > dsh.d.ts",
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			api := launcher.API()
			if len(names) > 0 {
				if api, err = api.Only(names...); err != nil {
					return err
				}
			}
			switch lang {
			case "json":
				schemas := api.Schemas()
				if len(names) == 0 {
					schemas["manifest"] = abi.SchemaOf[abi.Manifest]()
				}
				return printJSON(cmd, schemas)
			case "ts":
				return terminal.Print(cmd.OutOrStdout(), strings.TrimSpace(api.TypeScript()))
			case "rust":
				return terminal.Print(cmd.OutOrStdout(), strings.TrimSpace(api.Rust()))
			}
			return fmt.Errorf("--lang must be json, ts or rust, not %q", lang)
		},
	}
	cmd.Flags().StringVar(&lang, "lang", "json", "json for schemas, or ts or rust for types")
	return cmd
}
