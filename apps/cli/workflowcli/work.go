package workflowcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	// exitPartial says that the script returned, but some of its work failed.
	exitPartial launch.Exit = 2

	maxRerunNotes = 20
)

// work is one run, under an agent that takes no turn of its own.
type work struct {
	cmd       *cobra.Command
	c         *cordis.Context
	overrides workflow.Overrides
	model     string
	json      bool

	cwd     string        // of a run that is resumed
	options agent.Options // likewise

	reruns int                   // children that had run before
	end    wire.WorkflowProgress // its last event, once it has begun and ended
}

func (w *work) workflow(ctx context.Context, request workflow.Request) error {
	engine, err := apps.Need(w.c, workflow.Key)
	if err != nil {
		return err
	}
	var result wire.WorkflowResult
	err = w.under("agent", func(parent *agent.Agent) (err error) {
		request.Parent = parent
		result, err = engine.Run(ctx, request)
		return err
	})
	if err != nil {
		return apps.Explain(err)
	}
	w.noteFailures(result.Failures)
	for _, changes := range result.Unmerged {
		w.note("%s", text.Line(subagent.Summary(changes), 1000))
	}
	switch {
	case w.json:
		err = w.printJSON(jsonx.Must(result))
	case result.Returned:
		err = w.printJSON(result.Value)
	}
	switch {
	case result.Returned && err != nil:
		return err
	case result.Returned:
		return w.judge(result)
	case result.StopReason == wire.Errored && result.AgentsStarted == 0: // There is nothing to carry on.
		return errors.New(result.Error)
	case result.Halt != "":
		return w.unfinished(ctx, result.Halt+": "+result.Error)
	}
	return w.unfinished(ctx, result.Error)
}

// judge gives the exit code of a run whose script returned.
func (w *work) judge(result wire.WorkflowResult) error {
	// A resume does not run a child again for a conflict.
	if slices.ContainsFunc(result.Failures, func(f wire.ChildFailure) bool { return f.Cause.Code != worktree.Conflict }) {
		w.note("run those again, and every step that awaited them, with: %s", w.resumeCommand())
	}
	switch {
	case result.Check != nil && !result.Check.Passed:
		return errors.New(result.Error)
	case result.Error != "":
		w.note("%s", text.Line(result.Error, 1000))
		return exitPartial
	case len(result.Failures) > 0:
		return exitPartial
	case result.Check != nil:
		w.note("verified by: %s", result.Check.Command)
	}
	return nil
}

func (w *work) noteFailures(failures []wire.ChildFailure) {
	for _, failure := range failures {
		if budget.Halt(failure.Cause.Code) == "" && failure.Cause.Code != worktree.Conflict { // Those are reported on their own.
			agents, message := count(failure.Count, "agent"), text.Line(failure.Cause.Message, 200)
			w.note("%s failed with %s (first %q: %s)", agents, failure.Cause.Code, failure.Label, message)
		}
	}
}

func (w *work) printJSON(value []byte) error {
	return terminal.Print(w.cmd.OutOrStdout(), string(jsonx.Pretty(value)))
}

// under calls do with the parent of the run's children, and shows what they do.
func (w *work) under(unit string, do func(parent *agent.Agent) error) error {
	header := session.Header{Cwd: w.cwd, Origin: session.OriginToolCall}
	parent, err := conversation.StartAgent(w.c, agent.Spec{Header: header, Options: w.options})
	if err != nil {
		return err
	}
	defer parent.Dispose()
	if w.model != "" {
		models, _ := llm.Key.Get(w.c) // The loop injects it.
		if _, err := parent.ChooseByName(models, w.model, ""); err != nil {
			return err
		}
	}
	if err := w.follow(parent, unit); err != nil {
		return err
	}
	defer w.noteUndo(parent)
	return do(parent)
}

// noteUndo names the session that has the run's changes, since --continue would find an earlier conversation.
func (w *work) noteUndo(parent *agent.Agent) {
	registry, ok := commands.Key.Get(w.c)
	isUndo := func(command commands.Command) bool { return command.Name == "undo" }
	if ok && w.end.AgentsStarted > w.end.AgentsReused && slices.ContainsFunc(registry.List(parent), isUndo) {
		w.note("see any changes with: dsh -p --session-id %s /diff (or /undo)", parent.ID())
	}
}

// follow shows the run on standard error. A unit is what one child is called.
func (w *work) follow(parent *agent.Agent, unit string) error {
	began := func(e workflow.Event) error { w.announce(e, unit); return nil }
	c := parent.Context()
	err := errors.Join(
		workflow.Progress(wire.WorkflowStart).On(c, began),
		workflow.Progress(wire.WorkflowResume).On(c, began),
		workflow.Progress(wire.WorkflowAgentStart).On(c, func(e workflow.Event) error { w.noteRerun(e); return nil }),
		workflow.Progress(wire.WorkflowEnd).On(c, func(e workflow.Event) error { w.summarize(e, unit); return nil }),
	)
	if console, ok := launch.Key.Use(w.c).Stderr.(*terminal.Console); ok && terminal.Is(console) {
		err = errors.Join(err, console.Show(c.In(nil), parent))
	} else if ok {
		logged := func(e workflow.Event) error { w.note("%s", text.Line(e.Message, 1000)); return nil }
		err = errors.Join(err, console.ShowWaits(c, parent), workflow.Progress(wire.WorkflowLog).On(c, logged))
	}
	return err
}

// resumeCommand carries on the run that has ended, with its children in the same place.
func (w *work) resumeCommand() string {
	var run workflow.Run
	if runs, ok := workflow.RunsKey.Get(w.c); ok {
		run, _ = runs.Get(w.end.RunID) // If it cannot be read, the resume says so.
	}
	return cmp.Or(run.Command, "dsh") + " workflow resume " + w.end.RunID
}

func (w *work) announce(e workflow.Event, unit string) {
	limits := "at most " + count(int(e.MaxAgents), unit) + ", no token budget"
	if e.TokenBudget > 0 {
		limits = fmt.Sprintf("at most %s and %s", count(int(e.MaxAgents), unit), count(e.TokenBudget, "token"))
	}
	if e.Verify != "" {
		limits += ", checked by: " + e.Verify
	}
	w.note("run %s of %s %ss: %s", e.RunID, text.Line(e.Name, 80), e.Kind, limits)
}

// noteRerun says why a resume starts a child that has run before.
func (w *work) noteRerun(e workflow.Event) {
	if e.Rerun == "" {
		return
	}
	w.reruns++
	if w.reruns > maxRerunNotes {
		return
	}
	why := "it failed"
	if e.Rerun == wire.RerunOutdated {
		why = "its result is older than a step that it comes after"
	}
	w.note("%q runs again: %s", text.Line(e.Label, 100), why)
}

func (w *work) summarize(e workflow.Event, unit string) {
	w.end = e.WorkflowProgress
	if w.reruns > maxRerunNotes {
		w.note("%d more ran again", w.reruns-maxRerunNotes)
	}
	w.note("%s (%d reused), %s", count(e.AgentsStarted, unit), e.AgentsReused, count(e.Tokens, "token"))
}

// unfinished is the error of a run that did not complete. It says how to go on.
func (w *work) unfinished(ctx context.Context, why string) error {
	if w.end.Resumable {
		why += "\nCarry on with: " + w.resumeCommand()
	}
	if w.end.Halt == wire.HaltBudget {
		why += " --budget TOKENS"
	}
	if signalled, ok := errors.AsType[launch.Signalled](context.Cause(ctx)); ok {
		w.note("%s", why)
		return launch.Exit(signalled.ExitCode())
	}
	return errors.New(why)
}

func (w *work) note(format string, args ...any) {
	fmt.Fprintf(launch.Key.Use(w.c).Stderr, "dsh: "+format+"\n", args...)
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
