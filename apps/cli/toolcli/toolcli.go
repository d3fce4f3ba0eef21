// Package toolcli is dsh tool, which tries tools without a model.
package toolcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Command returns dsh tool.
func Command(launcher apps.Launcher) *cobra.Command {
	var asJSON bool
	listCommand := &cobra.Command{
		Use:   "list",
		Short: "List the tools that a model would be offered",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
				return list(c, cmd.OutOrStdout(), asJSON)
			})
		},
	}
	callCommand := &cobra.Command{
		Use:   "call NAME ['JSON' | -]",
		Short: "Call a tool as a model would, and print its result",
		Long: "Call a tool as a model would, in the same sandbox, and print its result. " +
			"The arguments are a JSON object, or - to\n" +
			"read one from standard input. No API key is needed unless the tool starts agents.",
		Example: `  dsh tool call workflow ` +
			`'{"meta": {"name": "sum", "description": "Adds"}, "script": "return 1 + 2"}'`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return launcher.Boot(cmd.Context(), func(c *cordis.Context) error { return call(c, cmd, args, asJSON) })
		},
	}
	listCommand.Flags().BoolVar(&asJSON, "json", false, "print each tool's description and parameters as JSON")
	callCommand.Flags().BoolVar(&asJSON, "json", false, "print the tool's value instead of the text that a model gets")
	return apps.Group("tool", "List tools, and call one without a model", listCommand, callCommand)
}

func list(c *cordis.Context, stdout io.Writer, asJSON bool) error {
	registry, err := apps.Need(c, tools.Key)
	if err != nil {
		return err
	}
	all := registry.List(nil)
	if asJSON {
		schemas := make([]llm.Tool, len(all))
		for i, tool := range all {
			schemas[i] = llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters}
		}
		return terminal.Print(stdout, string(jsonx.Pretty(jsonx.Must(schemas))))
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	for _, tool := range all {
		sentence, _, _ := strings.Cut(tool.Description, ". ")
		fmt.Fprintf(table, "%s\t%s\n", tool.Name, text.Line(sentence, 100))
	}
	return table.Flush()
}

func call(c *cordis.Context, cmd *cobra.Command, args []string, asJSON bool) error {
	name, arguments := args[0], strings.Join(args[1:], "")
	if arguments == "-" {
		data, err := text.Read(cmd.InOrStdin())
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		arguments = string(data)
	}
	caller, err := conversation.StartCaller(c)
	if err != nil {
		return err
	}
	result := conversation.CallTool(cmd.Context(), c, caller, name, arguments)
	if caller != nil {
		dismiss(c, caller)
	}
	if err := errors.Join(apps.Explain(result.Err), context.Cause(cmd.Context())); err != nil {
		return err
	}
	if asJSON {
		return terminal.Print(cmd.OutOrStdout(), string(jsonx.Must(result.Value)))
	}
	return terminal.Print(cmd.OutOrStdout(), result.Text)
}

func dismiss(c *cordis.Context, caller *agent.Agent) {
	if work := conversation.Outstanding(caller); work[agent.ChildWork]+work[agent.JobWork] > 0 {
		c.Logger().Warn("the work that the call left in the background ends with this command: " +
			`pass "run_in_background": false to wait for it`)
	}
	caller.Dispose()
}
