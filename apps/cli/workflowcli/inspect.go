package workflowcli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/saved"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// runChoice adds --last, and returns what finds the run that a command line names.
func runChoice(cmd *cobra.Command) func(*cordis.Context, []string) (workflow.Run, error) {
	last := cmd.Flags().Bool("last", false, "the latest run in this directory")
	return func(c *cordis.Context, args []string) (none workflow.Run, _ error) {
		runs, err := apps.Need(c, workflow.RunsKey)
		switch {
		case err != nil:
			return none, err
		case *last == (len(args) > 0):
			return none, errors.New("give either the id of a run or --last (see dsh workflow list)")
		case !*last:
			return runs.Get(args[0])
		}
		cwd := launch.Key.Use(c).Place()
		latest, err := runs.List(cwd, 1)
		if err != nil {
			return none, err
		}
		if len(latest) == 0 {
			return none, fmt.Errorf("nothing has been run in %s (see dsh workflow list --all)", cwd)
		}
		return runs.Get(latest[0].ID)
	}
}

func library(c *cordis.Context) saved.Library {
	return saved.Library{World: world.Launched(c)}
}

// inspects makes cmd print what look returns: as JSON, or else as it wrote it to the table.
func inspects(
	cmd *cobra.Command, launcher apps.Launcher,
	look func(c *cordis.Context, args []string, table io.Writer) (any, error),
) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
			var shown strings.Builder
			table := tabwriter.NewWriter(&shown, 0, 0, 2, ' ', tabwriter.StripEscape)
			found, err := look(c, args, table)
			if err = errors.Join(err, table.Flush()); err != nil {
				return err
			}
			if *asJSON {
				return terminal.Print(cmd.OutOrStdout(), string(jsonx.Pretty(jsonx.Must(found))))
			}
			return terminal.Print(cmd.OutOrStdout(), strings.TrimSpace(shown.String()))
		})
	}
	return cmd
}

func list(launcher apps.Launcher) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the saved workflows, and the latest runs in this directory",
		Args:  cobra.NoArgs,
	}
	all := cmd.Flags().BoolP("all", "a", false, "list the runs of every directory")
	limit := cmd.Flags().Uint16P("limit", "n", 20, "at most `N` runs; 0 for all")
	return inspects(cmd, launcher, func(c *cordis.Context, _ []string, table io.Writer) (any, error) {
		service, err := apps.Need(c, workflow.RunsKey)
		if err != nil {
			return nil, err
		}
		cwd, files := launch.Key.Use(c).Place(), library(c).List(cmd.Context())
		if *all {
			cwd = ""
		}
		runs, err := service.List(cwd, int(*limit))
		fmt.Fprintln(table, "WORKFLOW\tFROM\tDESCRIPTION")
		for _, file := range files {
			fmt.Fprintf(table, "%s\t%s\t%s\n",
				text.Line(file.Name, 255), text.Line(file.Place, 200), text.Line(file.Description, 200))
		}
		if len(runs) > 0 {
			fmt.Fprintln(table, "\nRUN\tNAME\tSTATE\tRESULTS\tTOKENS\tUPDATED")
		}
		for _, run := range runs {
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n",
				run.ID, text.Line(run.Name, 40), state(run), run.Stored, tokens(run), localTime(run.UpdatedAt))
		}
		return map[string]any{"saved": files, "runs": runs}, err
	})
}

func show(launcher apps.Launcher) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show RUN|--last|NAME",
		Short: "Show a run, or the script of a saved workflow",
		Args:  cobra.MaximumNArgs(1),
	}
	choose := runChoice(cmd)
	return inspects(cmd, launcher, func(c *cordis.Context, args []string, table io.Writer) (any, error) {
		run, err := choose(c, args)
		if errors.Is(err, workflow.RunNotFound) {
			file, fileErr := library(c).Find(cmd.Context(), strings.Join(args, ""))
			if fileErr != nil {
				return nil, errors.Join(err, fileErr)
			}
			// The escapes keep the script's tabs from being taken for columns.
			script := strings.TrimLeft(file.Script, ";\n")
			fmt.Fprintf(table, "export const meta = %s\n\n\xff%s\xff", jsonx.Pretty(file.Meta), script)
			return map[string]any{"meta": file.Meta, "script": file.Script}, nil
		}
		describe(table, run)
		return run, err
	})
}

func describe(table io.Writer, run workflow.Run) {
	facts := [][2]string{
		{"Run", run.ID},
		{"Workflow", run.Name},
		{"File", run.File},
		{"Directory", run.Cwd},
		{"Args", string(run.Request.Args)},
		{"Started", localTime(run.CreatedAt)},
		{"State", state(run)},
		{"Error", run.Error},
		{"Tokens", tokens(run)},
		{"Check", run.Verify},
	}
	if round := run.LastRound; round != nil {
		facts = append(facts, [2]string{fmt.Sprint("Round ", round.Number), string(round.Report)})
	}
	for _, fact := range facts {
		if fact[1] != "" {
			fmt.Fprintf(table, "%s:\t%s\n", fact[0], text.Line(fact[1], 2000))
		}
	}
	fmt.Fprintf(table, "\n%s stored:\n", count(run.Stored, "result"))
	for _, child := range run.Children {
		outcome := "ok"
		if child.Cause != nil {
			outcome = string(child.Cause.Code)
		}
		label := text.Line(child.Label, 100)
		if child.Worker != "" {
			label += "\ton " + text.Line(child.Worker, 100)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Line(outcome, 40), child.ID, text.Line(child.Phase, 40), label)
	}
	if run.Value != nil {
		fmt.Fprintf(table, "\nValue:\n%s", jsonx.Pretty(run.Value))
	}
}

// state gives a loop that ended by itself its own word for how it did.
func state(run workflow.Run) string {
	round := run.LastRound
	switch {
	case run.State == wire.Completed && run.Request.Loop == nil && run.Failed:
		return "children-failed"
	case run.State != wire.Completed || run.Request.Loop == nil:
		return cmp.Or(run.Halt, run.State)
	case round == nil || round.Status == "" || run.Failed:
		return "round-failed"
	case round.Check != nil && round.Check.Passed:
		return "verified"
	}
	return text.Line(round.Status, 40)
}

func tokens(run workflow.Run) string {
	if run.TokenBudget > 0 {
		return fmt.Sprintf("%d/%d", run.Tokens, run.TokenBudget)
	}
	return fmt.Sprint(run.Tokens)
}

func localTime(unixMilli int64) string { return time.UnixMilli(unixMilli).Format("2006-01-02 15:04") }
