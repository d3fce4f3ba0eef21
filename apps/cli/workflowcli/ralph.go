package workflowcli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func ralph(launcher apps.Launcher) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ralph OBJECTIVE",
		Short: "Give one objective to a series of fresh agents",
		Long: `Give one objective to a series of fresh agents, one per round, which share only this
directory and a short report. The objective is read from standard input if it is -;
otherwise a file or pipe there is added to it.
The exit code is 0 only if the loop completes; dsh workflow resume carries it on.`,
		Example: `  dsh ralph "make the tests pass" --verify "go test ./..." --max-rounds 20`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give the objective as one argument, in quotes (got %d)", len(args))
			}
			return nil
		},
	}
	rounds := cmd.Flags().Int64("max-rounds", 0, "stop after `N` rounds (default: maxRounds of the row tool-ralph)")
	cmd.Flags().String("verify", "", "accept completion only if this `COMMAND` succeeds in the sandbox")
	return starts(cmd, launcher, func(ctx context.Context, w *work, args []string) error {
		objective, err := apps.ReadTask(ctx, args[0], cmd.InOrStdin(), w.c.Logger())
		if err != nil {
			return err
		}
		arguments := map[string]any{"objective": objective}
		if cmd.Flags().Changed("max-rounds") {
			arguments["maxRounds"] = *rounds
		}
		return w.ralph(ctx, arguments)
	})
}

// ralph calls the tool, whose plugin holds the loop's policy.
func (w *work) ralph(ctx context.Context, arguments map[string]any) error {
	var result tools.Result
	err := w.under("round", func(parent *agent.Agent) error {
		result = conversation.CallTool(ctx, w.c, parent, ralphTool, string(jsonx.Must(arguments)))
		return result.Err
	})
	switch {
	case err == nil:
		return w.concludeLoop(ctx, result)
	case w.end.RunID == "": // No run began.
		return errors.Join(apps.Explain(err), context.Cause(ctx))
	}
	return w.unfinished(ctx, err.Error())
}

// concludeLoop prints the tool's result, and fails unless the loop is complete.
func (w *work) concludeLoop(ctx context.Context, result tools.Result) error {
	value := jsonx.Must(result.Value)
	loop, err := jsonx.Decode[struct {
		Result struct {
			Status string      `json:"status"`
			Check  *wire.Check `json:"check"`
		} `json:"result"`
	}](value)
	if w.json {
		err = errors.Join(err, w.printJSON(value))
	} else {
		err = errors.Join(err, terminal.Print(w.cmd.OutOrStdout(), result.Text))
	}
	switch loop.Result.Status {
	case workflow.LoopComplete:
		if loop.Result.Check == nil {
			w.note("completion was reported, not verified: --verify COMMAND checks it")
		}
		return err
	case "budget-limited":
		return errors.New("budget-limited: the loop has used all its rounds; " +
			"a new one would start from the workspace as it is now")
	}
	return w.unfinished(ctx, loop.Result.Status+": the loop did not complete")
}
