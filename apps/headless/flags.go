package headless

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
)

const help = `Usage: dsh -p [flags] TASK...
   or: dsh --profile headless [flags] TASK...

Gives the task to an agent in this directory, and prints its answer. The task is
read from standard input if it is - or left out; otherwise a file or pipe there is
added to it. A task that starts with / is a command, such as
"/goal make the tests pass".

dsh waits for goal rounds and background subagents. It exits with 0 only if the
last turn completed and any goal that it worked on, or loop of /ralph, is complete.

Flags:
`

type flags struct {
	imagePaths               []string
	images                   []conversation.Image
	model, effort, sessionID string
	resumeLatest, json       bool
	budget, maxSteps         int
	task                     string
}

func parse(args []string, stdout io.Writer) (f flags, err error) {
	set := pflag.NewFlagSet("dsh --profile headless", pflag.ContinueOnError)
	set.StringVar(&f.model, "model", "", "use this `[PROVIDER/]MODEL`")
	set.StringVar(&f.effort, "effort", "", "reason at this `LEVEL`, such as off, low, high or max")
	set.StringVar(&f.sessionID, "session-id", "", "carry on the session with this `ID`, or start it")
	set.BoolVarP(&f.resumeLatest, "continue", "c", false, "carry on the latest session of this directory")
	set.StringArrayVar(&f.imagePaths, "image", nil, "attach this image `FILE` to the task; may be repeated")
	set.BoolVar(&f.json, "json", false, "print the session's events, one on each line, instead of the answer")
	set.IntVar(&f.budget, "budget", 0, "stop once the task has spent this many `TOKENS`, subagents included")
	set.IntVar(&f.maxSteps, "max-steps", 0, "stop after `N` replies of the model")
	words, err := apps.ParseTask(set, help, args, stdout)
	if err != nil {
		return f, err
	}
	f.task = strings.Join(words, " ")
	switch {
	case set.Changed("session-id") && f.resumeLatest:
		return f, errors.New("give --continue or --session-id, not both")
	case set.Changed("session-id") && f.sessionID == "":
		return f, errors.New("--session-id needs an id")
	case set.Changed("budget") && f.budget < 1:
		return f, errors.New("--budget must be at least 1 token")
	case set.Changed("max-steps") && f.maxSteps < 1:
		return f, errors.New("--max-steps must be at least 1")
	}
	return f, nil
}

// target is any session that the user names, even a subagent's.
func (f flags) target() conversation.Target {
	switch {
	case f.resumeLatest:
		return conversation.Target{Mode: conversation.ResumeLatest}
	case f.sessionID != "":
		return conversation.Target{Mode: conversation.ResumeOrCreate, ID: f.sessionID, AllowSubagent: true}
	}
	return conversation.Target{Mode: conversation.Create}
}

func (r runner) readTask(ctx context.Context, task string) (_ string, err error) {
	if task == "" && !terminal.Is(r.Stdin) {
		task = "-"
	}
	if strings.TrimSpace(task) != "" {
		if task, err = apps.ReadTask(ctx, task, r.Stdin, r.c.Logger()); err != nil {
			return "", err
		}
	}
	if strings.TrimSpace(task) == "" {
		return "", errors.New(`there is no task: give one, as in dsh -p "explain this repository"`)
	}
	return task, nil
}
