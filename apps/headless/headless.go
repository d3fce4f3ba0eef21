// Package headless is the front end that runs one task and prints the answer.
package headless

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	Task string `json:"task,omitzero" doc:"the task, if the command line gives none"`
}

// Plugin provides [launch.AppKey]. It looks its services up when it runs, so that
// reloading one that a task can live without does not end the task.
func Plugin() plugin.Definition {
	return plugin.Define("headless-runner", config{}, func(c *cordis.Context, config config) error {
		r := runner{c: c, Info: launch.Key.Use(c), config: config}
		return launch.AppKey.Provide(c, r.main)
	}, launch.Key)
}

type runner struct {
	*launch.Info
	c      *cordis.Context
	config config
}

func (r runner) main(ctx context.Context, args []string) int {
	err := r.run(ctx, args)
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if code := fault.CodeOf(err); code != fault.Unknown {
		err = fmt.Errorf("%w: %w", code, err)
	}
	fmt.Fprintln(r.Stderr, "dsh:", err)
	if signalled, ok := errors.AsType[launch.Signalled](err); ok {
		return signalled.ExitCode()
	}
	return 1
}

func (r runner) run(ctx context.Context, args []string) error {
	f, err := parse(args, r.Stdout)
	if err != nil {
		return err
	}
	if f.task, err = readTask(cmp.Or(f.task, r.config.Task), r.Stdin); err != nil {
		return err
	}
	a, err := r.start(f)
	if err != nil {
		return err
	}
	defer a.Dispose()
	from := len(a.Session().Events())
	watching, err := r.c.Effect("watching", func(c *cordis.Context) error { return r.watch(c, a, f) })
	if err != nil {
		return err
	}
	output, err := apps.Submit(ctx, a, f.task)
	if err == nil && output != "" && !f.json {
		err = terminal.Print(r.Stdout, output)
	}
	if err == nil {
		err = a.WhenSettled(ctx)
	}
	unfinished, unstored := r.unfinishedGoal(a, from), a.Session().Sync()
	a.Dispose()
	watching.Dispose()
	answer, ending := conclusion(a.Session().Events()[from:])
	if !f.json && (ending != nil || err == nil && output == "") {
		err = errors.Join(err, terminal.Print(r.Stdout, answer))
	}
	return cmp.Or(err, failure(ending), unfinished, unstored)
}

func (r runner) start(f flags) (*agent.Agent, error) {
	spec, err := r.chooseSession(f)
	if err != nil {
		return nil, err
	}
	a, err := apps.StartAgent(r.c, spec)
	if err != nil || f.model == "" && f.effort == "" {
		return a, err
	}
	current := a.Selection()
	options := agent.Options{Provider: current.Provider, Model: current.Model, ReasoningEffort: f.effort}
	if f.model != "" {
		models, _ := llm.Key.Get(r.c) // the loop injects it
		if options.Provider, options.Model, err = models.ParseModel(f.model, current.Provider); err != nil {
			a.Dispose()
			return nil, err
		}
	}
	if options.Provider == current.Provider {
		options.MaxTokens, options.ReasoningEffort = current.MaxTokens, cmp.Or(f.effort, current.ReasoningEffort)
	}
	a.Select(options)
	return a, nil
}

func (r runner) chooseSession(f flags) (agent.Spec, error) {
	if f.sessionID == "" && !f.resumeLatest {
		return agent.Spec{}, nil
	}
	store, err := apps.Need(r.c, session.StoreKey)
	if err != nil {
		return agent.Spec{}, err
	}
	if !f.resumeLatest {
		_, err := store.Stat(f.sessionID)
		return agent.Spec{Header: session.Header{ID: f.sessionID}, Resume: !errors.Is(err, session.NotFound)}, nil
	}
	latest, err := store.List(session.Query{Cwd: r.Cwd, TopLevel: true, Limit: 1})
	if err != nil || len(latest) == 0 {
		return agent.Spec{}, cmp.Or(err, session.NotFound.Errorf("no session has been run in %s, so there is none to continue", r.Cwd))
	}
	return agent.Spec{Header: latest[0].Header, Resume: true}, nil
}

func (r runner) watch(c *cordis.Context, a *agent.Agent, f flags) (err error) {
	if f.json {
		err = streamEvents(c, a.Session(), r.Stdout)
	}
	if console, ok := r.Stderr.(*terminal.Console); ok && terminal.Is(console) {
		if !f.json || !terminal.Is(r.Stdout) {
			err = errors.Join(err, console.Show(c, a))
		}
		if terminal.Is(r.Stdin) {
			err = errors.Join(err, console.Attend(c, r.Stdin))
		}
	}
	return err
}
