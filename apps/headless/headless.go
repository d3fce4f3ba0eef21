// Package headless is the front end that runs one task and prints the answer.
package headless

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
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
		return apps.Provide(c, func(ctx context.Context, args []string) error {
			return apps.Explain(r.run(ctx, args))
		})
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
	if f.images, err = conversation.OpenImages(f.imagePaths...); err != nil {
		return err
	}
	conv, err := conversation.New(r.c).Open(f.target())
	if err != nil {
		return err
	}
	defer conv.Close()
	if err := conv.ChooseModel(f.model, f.effort); err != nil {
		return err
	}
	return r.work(ctx, conv, f)
}

// work runs the task, and prints the answer once the conversation has been closed.
func (r runner) work(ctx context.Context, conv *conversation.Conversation, f flags) error {
	a := conv.Agent()
	watching, err := r.c.Effect("watching", func(c *cordis.Context) error { return r.watch(c, a, f) })
	if err != nil {
		return err
	}
	show := func(words string) error {
		if f.json {
			return nil
		}
		return terminal.Print(r.Stdout, words)
	}
	task, err := conv.Run(ctx, f.task, show, f.images...)
	unfinished := r.unfinishedGoal(a, task.Events())
	unstored := a.Session().Sync()
	conv.Close()
	watching.Dispose()
	ending := task.Ending()
	if ending != nil || err == nil && task.Output == "" {
		err = errors.Join(err, show(task.Answer()))
	}
	if spent := cost.Of(task.Events()).Total; spent.Total() > 0 && terminal.Is(r.Stderr) {
		fmt.Fprintln(r.Stderr, cost.Line(spent))
	}
	failed := withResumeHint(failure(ending), unfinished != nil)
	fellShort := unfinishedLoop(f.task, task)
	return cmp.Or(err, failed, unfinished, fellShort, unstored)
}

func (r runner) watch(c *cordis.Context, a *agent.Agent, f flags) (err error) {
	err = limit(c, a, f)
	if f.json {
		err = errors.Join(err, streamEvents(c, a.Session(), r.Stdout))
	}
	if !terminal.Is(r.Stdin) || !terminal.Is(r.Stderr) {
		err = errors.Join(err, reportRefusals(c, r.Stderr))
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
