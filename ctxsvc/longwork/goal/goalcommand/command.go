// Package goalcommand gives people /goal.
package goalcommand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	usage = "[--budget TOKENS] [--verify 'COMMAND'] " +
		"[OBJECTIVE | edit OBJECTIVE | rounds N | budget TOKENS | pause | resume | clear]"
	noGoal = "This session has no goal.\nUsage: /goal " + usage
)

// Plugin registers the command.
func Plugin() plugin.Definition {
	return plugin.Simple("command-goal", func(c *cordis.Context) error {
		goals := goal.Key.Use(c)
		return commands.Key.Use(c).Register(c, commands.Command{
			Name:        "goal",
			Usage:       usage,
			Description: "Show, set or control the objective that the agent keeps working on",
			Run: func(_ context.Context, a *agent.Agent, input string) (string, error) {
				return run(goals, a, input)
			},
		})
	}, commands.Key, goal.Key)
}

func run(goals *goal.Service, a *agent.Agent, input string) (string, error) {
	view, err := goals.Get(a)
	if err != nil || input == "" {
		return describe(view), err
	}
	change, err := parse(input)
	switch {
	case err != nil:
		return "", err
	case change == goal.Change{Verb: goal.Edit}:
		return "", errors.New("say what the objective should be: /goal edit OBJECTIVE")
	case view == nil && change.Verb == goal.Clear:
		return "There is no goal to clear.", nil
	case view == nil && change.Verb != goal.Create:
		return "", goal.NotFound.Errorf("%s", noGoal)
	case view == nil: // This creates the first goal.
	case view.Phase == goal.Paused && change.Verb == goal.Pause:
		// An editor cancels the round first, which has paused the goal already.
		return describe(view), nil
	case view.Phase == goal.Complete && change.Objective != nil:
		change.Verb = goal.Create
	case change.Verb == goal.Create:
		return "", goal.AlreadyExists.Errorf("there is already an unfinished goal: " +
			"change it with /goal edit OBJECTIVE, or drop it with /goal clear")
	default:
		change.Ref = view.Ref()
	}
	view, err = goals.Change(a, change)
	if err != nil {
		return "", fmt.Errorf("%w (/goal shows what you can do now)", err)
	}
	if view == nil {
		return "The goal is cleared.", nil
	}
	return describe(view), nil
}

func parse(input string) (goal.Change, error) {
	flags, rest, err := parseFlags(input)
	if err != nil {
		return goal.Change{}, err
	}
	change := goal.Change{Verb: goal.Edit}
	if rest != "" {
		change = parseWords(rest)
	}
	if flags != (goal.Change{}) && change.Verb != goal.Create && change.Verb != goal.Edit {
		return goal.Change{}, fmt.Errorf("give the flags on their own first, then /goal %s", change.Verb)
	}
	change.TokenBudget = cmp.Or(change.TokenBudget, flags.TokenBudget)
	change.Verify = flags.Verify
	return change, nil
}

// parseWords takes a control word only where it cannot be the start of an objective.
func parseWords(input string) goal.Change {
	words := strings.Fields(input)
	verb := goal.Verb(strings.ToLower(words[0]))
	rest := strings.TrimSpace(input[len(words[0]):])
	number, err := strconv.Atoi(rest)
	switch {
	case rest == "" && (verb == goal.Pause || verb == goal.Resume || verb == goal.Clear || verb == goal.Edit):
		return goal.Change{Verb: verb}
	case verb == goal.Edit:
		return goal.Change{Verb: goal.Edit, Objective: &rest}
	case verb == "rounds" && err == nil:
		return goal.Change{Verb: goal.Edit, MaxGoalRounds: &number}
	case verb == "budget" && err == nil:
		return goal.Change{Verb: goal.Edit, TokenBudget: &number}
	}
	return goal.Change{Verb: goal.Create, Objective: &input}
}

func describe(view *goal.View) string {
	if view == nil {
		return noGoal
	}
	resume := "/goal resume"
	if view.RoundsStarted >= view.MaxGoalRounds {
		resume = "/goal rounds N, then " + resume
	}
	if view.TokenBudget > 0 && view.Tokens >= view.TokenBudget {
		resume = "/goal budget TOKENS, then " + resume
	}
	status := view.Phase + ", disarmed"
	next := resume + ", /goal edit OBJECTIVE, /goal clear"
	switch {
	case view.Armed:
		status = "active, armed: rounds run whenever the agent is idle"
		next = "/goal pause, /goal edit OBJECTIVE, /goal clear"
	case view.Phase == goal.Active:
		status += ": nothing runs until you resume it"
	case view.Phase == goal.Blocked:
		status += fmt.Sprintf(" (%s): %s", view.BlockedReason.Code, view.BlockedReason.Message)
	case view.Phase == goal.Complete:
		status = "complete, as reported and not verified"
		next = "/goal OBJECTIVE, /goal clear"
		if view.Verified {
			status = "complete, verified by the check"
		}
	}
	return fmt.Sprintf("Goal: %s\nStatus: %s\nRounds: %d/%d%s\nYou can use: %s",
		view.Objective, status, view.RoundsStarted, view.MaxGoalRounds, describeAccount(view), next)
}

func describeAccount(view *goal.View) (lines string) {
	if view.TokenBudget > 0 {
		lines += fmt.Sprintf("\nTokens: %d/%d", view.Tokens, view.TokenBudget)
	}
	if view.Verify != "" {
		lines += "\nCheck: " + view.Verify
	}
	if view.Check != nil {
		lines += fmt.Sprintf(" (last time: %s)", view.Check.Ending)
	}
	return lines
}
