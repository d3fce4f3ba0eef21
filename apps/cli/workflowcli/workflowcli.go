// Package workflowcli is dsh workflow and dsh ralph, which start and resume long
// work with no model turn above it.
package workflowcli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/saved"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// The tools that resume a run inside a conversation.
const (
	workflowTool = "workflow"
	ralphTool    = "ralph"
)

// Commands returns dsh workflow and dsh ralph.
func Commands(launcher apps.Launcher) []*cobra.Command {
	return []*cobra.Command{
		apps.Group("workflow", "Run, resume and inspect workflows",
			run(launcher), resume(launcher), list(launcher), show(launcher)),
		ralph(launcher),
	}
}

func run(launcher apps.Launcher) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE|NAME",
		Short: "Run a workflow file, or a saved workflow",
		Long: `Run a workflow in this directory, in the sandbox of a headless task, and print what
it returns as JSON. An argument with a slash, or that ends in .js, is a file; any
other is a name from dsh workflow list.

The exit code is 0 only if all went well. It is 2 if the script returned but children
failed or it called fail(), and 1 if the script or the check failed.`,
		Example: "  dsh workflow run review-changes --args '{\"base\": \"main\"}'\n" +
			"  dsh workflow run audit.js --budget 2000000",
		Args: cobra.ExactArgs(1),
	}
	given := cmd.Flags().String("args", "", "the script's args: `JSON`, @FILE, or - for standard input")
	cmd.Flags().String("verify", "", "fail unless this `COMMAND` succeeds in the sandbox once the script has returned")
	return starts(cmd, launcher, func(ctx context.Context, w *work, args []string) (err error) {
		request := workflow.Request{WorkflowRequest: wire.WorkflowRequest{Tool: workflowTool}}
		if cmd.Flags().Changed("args") {
			if request.Args, err = readArgs(*given, cmd.InOrStdin()); err != nil {
				return fmt.Errorf("--args: %w", err)
			}
		}
		if !isFile(args[0]) {
			request.Name = args[0]
		} else if err := readScript(&request, args[0]); err != nil {
			return err
		}
		return w.workflow(ctx, request)
	})
}

func isFile(argument string) bool {
	_, err := os.Stat(argument)
	extension := filepath.Ext(argument)
	return argument == "" || strings.Contains(argument, "/") || extension == ".js" || extension != "" && err == nil
}

func readArgs(given string, stdin io.Reader) (_ json.RawMessage, err error) {
	data := []byte(given)
	if path, ok := strings.CutPrefix(given, "@"); ok {
		data, err = text.ReadFile(path)
	} else if given == "-" {
		data, err = text.Read(stdin)
	}
	if err != nil {
		return nil, err
	}
	if _, err := jsonx.Decode[any](data); err != nil {
		return nil, fmt.Errorf("this is not JSON: %w", err)
	}
	return jsonx.Compact(data)
}

func readScript(request *workflow.Request, path string) error {
	source, err := text.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := saved.Parse(path, source)
	if err != nil {
		return err
	}
	if strings.TrimSpace(file.Script) == "" {
		return fmt.Errorf("%s has no script in it", path)
	}
	request.Meta, request.Script = file.Meta, file.Script
	request.File, err = filepath.Abs(path)
	return err
}

func resume(launcher apps.Launcher) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume RUN|--last",
		Short: "Carry on a workflow or a Ralph loop that stopped",
		Long: `Run the script again, in the directory where it ran, and start only the children
that failed, that have no stored result, or that come after one of those. A workflow
that came from a file is read from it again, so that it can be corrected first. The
start of a run's id is enough. The exit codes are those of the command that began it.`,
		Example: "  dsh workflow resume --last\n  dsh workflow resume 3f2a --budget 4000000",
		Args:    cobra.MaximumNArgs(1),
	}
	choose := runChoice(cmd)
	script := cmd.Flags().String("script", "", "use the workflow in this `FILE` instead")
	cmd.Flags().String("verify", "", "replace the run's check with this `COMMAND`")
	return starts(cmd, launcher, func(ctx context.Context, w *work, args []string) error {
		stored, err := choose(w.c, args)
		if err != nil {
			return err
		}
		if _, err := world.Find(ctx, w.c, stored.Cwd); errors.Is(err, world.NotADirectory) {
			return fmt.Errorf("the run's directory is gone: %w", err)
		} else if err != nil {
			return err
		}
		w.cwd, w.options = stored.Cwd, stored.Model
		if stored.Request.Tool == ralphTool {
			if *script != "" {
				return errors.New("a Ralph loop has no script to replace")
			}
			return w.ralph(ctx, map[string]any{"resume": stored.ID})
		}
		request := workflow.Request{WorkflowRequest: wire.WorkflowRequest{Resume: stored.ID, Tool: stored.Request.Tool}}
		if info, err := os.Stat(stored.File); err != nil || !info.Mode().IsRegular() {
			stored.File = "" // The journal has a copy.
		}
		if path := cmp.Or(*script, stored.File); path != "" {
			if err := readScript(&request, path); err != nil {
				return err
			}
		}
		return w.workflow(ctx, request)
	})
}

// starts adds the flags of a command that starts work, and checks them before it does.
func starts(
	cmd *cobra.Command, launcher apps.Launcher, start func(context.Context, *work, []string) error,
) *cobra.Command {
	w, flags := &work{cmd: cmd}, cmd.Flags()
	flags.IntVar(&w.overrides.TokenBudget, "budget", 0, "halt once the run has spent this many `TOKENS` in all")
	flags.StringVar(&w.model, "model", "", "use this `[PROVIDER/]MODEL`")
	flags.BoolVar(&w.json, "json", false, "print the whole outcome as JSON, with the run's id")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("budget") && w.overrides.TokenBudget < 1 {
			return errors.New("--budget must be at least 1 token")
		}
		if flags.Changed("verify") {
			w.overrides.Verify, _ = flags.GetString("verify")
			if strings.TrimSpace(w.overrides.Verify) == "" {
				return errors.New("--verify needs a command")
			}
		}
		return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
			w.c = c
			return start(workflow.ByPerson(cmd.Context(), w.overrides), w, args)
		})
	}
	return cmd
}
