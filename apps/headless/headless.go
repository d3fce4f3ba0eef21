// Package headless is the front end that runs one task and prints the answer.
package headless

import (
	"cmp"
	"context"
	"errors"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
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
		return apps.Provide(c, func(ctx context.Context, args []string) error { return apps.Explain(r.run(ctx, args)) })
	}, launch.Key)
}

type runner struct {
	*launch.Info
	c      *cordis.Context
	config config
}

func (r runner) run(ctx context.Context, args []string) error {
	f, err := parse(args, r.Stdout)
	if err != nil {
		return err
	}
	if f.task, err = r.readTask(ctx, cmp.Or(f.task, r.config.Task)); err != nil {
		return err
	}
	a, err := r.open(f)
	if err != nil {
		return err
	}
	defer a.Dispose()
	if err := r.chooseModel(a, f); err != nil {
		return err
	}
	return r.work(ctx, a, f)
}

// work gives the agent its task, and prints the answer once the agent has been disposed.
func (r runner) work(ctx context.Context, a *agent.Agent, f flags) error {
	from := len(a.Session().Events())
	watching, err := r.c.Effect("watching", func(c *cordis.Context) error { return r.watch(c, a, f) })
	if err != nil {
		return err
	}
	output, err := conversation.Submit(ctx, a, f.task)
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
	return cmp.Or(err, withWayOn(failure(ending), unfinished != nil), unfinished, unstored)
}

// open takes any session that the user names, even a subagent's, which [conversation.Open] refuses.
func (r runner) open(f flags) (*agent.Agent, error) {
	if f.sessionID == "" && !f.resumeLatest {
		return conversation.StartAgent(r.c, agent.Spec{})
	}
	store, err := apps.Need(r.c, session.StoreKey)
	if err != nil {
		return nil, err
	}
	if !f.resumeLatest {
		_, err := store.Stat(f.sessionID)
		return conversation.StartAgent(r.c, agent.Spec{Header: session.Header{ID: f.sessionID}, Resume: !errors.Is(err, session.NotFound)})
	}
	latest, err := store.List(session.Query{Cwd: r.Cwd, TopLevel: true, Limit: 1})
	if err != nil || len(latest) == 0 {
		return nil, cmp.Or(err, session.NotFound.Errorf("no session has been run in %s, so there is none to continue", r.Cwd))
	}
	return conversation.StartAgent(r.c, agent.Spec{Header: latest[0].Header, Resume: true})
}

func (r runner) chooseModel(a *agent.Agent, f flags) (err error) {
	if f.model == "" && f.effort == "" {
		return nil
	}
	current := a.Selection()
	options := agent.Options{Provider: current.Provider, Model: current.Model, ReasoningEffort: f.effort}
	if f.model != "" {
		models, _ := llm.Key.Get(r.c) // the loop injects it
		if options.Provider, options.Model, err = models.ParseModel(f.model, current.Provider); err != nil {
			return err
		}
	}
	if options.Provider == current.Provider {
		options.MaxTokens, options.ReasoningEffort = current.MaxTokens, cmp.Or(f.effort, current.ReasoningEffort)
	}
	a.Select(options)
	return nil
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
	} else if ok {
		err = errors.Join(err, console.ShowWaits(c, a))
	}
	return err
}
