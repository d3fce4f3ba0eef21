// Package toolcli is dsh tool, which tries tools without a model.
package toolcli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Command returns dsh tool.
func Command(launcher apps.Launcher) *cobra.Command {
	var asJSON bool
	withTools := func(use func(*cobra.Command, *cordis.Context, *tools.Service, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
				registry, err := apps.Need(c, tools.Key)
				if err != nil {
					return err
				}
				return use(cmd, c, registry, args)
			})
		}
	}
	listCommand := &cobra.Command{
		Use:   "list",
		Short: "List the tools that a model would be offered",
		Args:  cobra.NoArgs,
		RunE: withTools(func(cmd *cobra.Command, _ *cordis.Context, registry *tools.Service, _ []string) error {
			return list(cmd, registry.List(nil), asJSON)
		}),
	}
	callCommand := &cobra.Command{
		Use:   "call NAME ['JSON' | -]",
		Short: "Call a tool as a model would, and print its result",
		Long: "Call a tool as a model would, in the same sandbox, and print its result. The arguments are a JSON object, or - to\n" +
			"read one from standard input. No API key is needed unless the tool starts agents.",
		Example: `  dsh tool call workflow '{"meta": {"name": "sum", "description": "Adds"}, "script": "return 1 + 2"}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: withTools(func(cmd *cobra.Command, c *cordis.Context, registry *tools.Service, args []string) error {
			arguments := strings.Join(args[1:], "")
			if arguments == "-" {
				data, err := text.Read(cmd.InOrStdin())
				if arguments = string(data); err != nil {
					return fmt.Errorf("standard input: %w", err)
				}
			}
			result, err := call(cmd.Context(), c, registry, args[0], arguments)
			if err != nil {
				return err
			}
			if asJSON {
				result.Text = string(jsonx.Must(result.Value))
			}
			return terminal.Print(cmd.OutOrStdout(), result.Text)
		}),
	}
	listCommand.Flags().BoolVar(&asJSON, "json", false, "print each tool's description and parameters as JSON")
	callCommand.Flags().BoolVar(&asJSON, "json", false, "print the tool's value instead of the text that a model gets")
	return apps.Group("tool", "List tools, and call one without a model", listCommand, callCommand)
}

func list(cmd *cobra.Command, all []*tools.Tool, asJSON bool) error {
	if asJSON {
		schemas := make([]llm.Tool, len(all))
		for i, tool := range all {
			schemas[i] = llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters}
		}
		return terminal.Print(cmd.OutOrStdout(), string(jsonx.Pretty(jsonx.Must(schemas))))
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, tool := range all {
		sentence, _, _ := strings.Cut(tool.Description, ". ")
		fmt.Fprintf(table, "%s\t%s\n", tool.Name, text.Line(sentence, 100))
	}
	return table.Flush()
}

// call gives the tool an agent to act for, which takes no turn of its own.
func call(ctx context.Context, c *cordis.Context, registry *tools.Service, name, arguments string) (result tools.Result, err error) {
	var caller *agent.Agent
	if _, ok := agent.LoopKey.Get(c); ok {
		direct := func(a *agent.Agent) error { return registry.SetMode(a.Context(), tools.Both) }
		if caller, err = apps.StartAgent(c, agent.Spec{Header: session.Header{Origin: session.OriginToolCall}, Setup: direct}); err != nil {
			return result, err
		}
		defer dismiss(c, caller)
	}
	result = registry.Run(ctx, tools.NewCall(caller, "call", name, arguments))
	if code := fault.CodeOf(result.Err); code != fault.Unknown {
		return result, errors.Join(fmt.Errorf("%w: %w", code, result.Err), context.Cause(ctx))
	}
	return result, errors.Join(result.Err, context.Cause(ctx))
}

func dismiss(c *cordis.Context, caller *agent.Agent) {
	var owed map[agent.Debt]int
	caller.Session().View(func(tx *session.Tx) { owed = caller.Owed(tx) })
	if owed[agent.OwedChild]+owed[agent.OwedJob] > 0 {
		c.Logger().Warn(`the work that the call left in the background ends with this command: pass "run_in_background": false to wait for it`)
	}
	caller.Dispose()
}
