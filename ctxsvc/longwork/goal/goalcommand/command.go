// Package goalcommand gives people /goal.
package goalcommand

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	usage = "[--budget TOKENS] [--verify 'COMMAND'] " +
		"[OBJECTIVE | edit OBJECTIVE | rounds N | budget TOKENS | pause | resume | clear]"
	noGoal = "This session has no goal.\nUsage: /goal %s"
)

// Plugin registers the command.
func Plugin() plugin.Definition {
	return plugin.Simple("command-goal", func(c *cordis.Context) error {
		goals := goal.Key.Use(c)
		return commands.Key.Use(c).Register(c, commands.Command{
			Name:        "goal",
			Usage:       usage,
			Description: "Show, set or control the objective that the agent keeps working on",
			Run: func(ctx context.Context, a *agent.Agent, input string) (string, error) {
				said, err := run(goals, a, input)
				return commands.Say(ctx, said), err
			},
		})
	}, commands.Key, goal.Key)
}

func run(goals *goal.Service, a *agent.Agent, input string) (fault.Message, error) {
	view, err := goals.Get(a)
	if err != nil || input == "" {
		return describe(view), err
	}
	change, err := parse(input)
	switch {
	case err != nil:
		return fault.Message{}, err
	case change == goal.Change{Verb: goal.Edit}:
		return fault.Message{}, fault.Code("GOAL_EDIT_USAGE").Errorf("say what the objective should be: /goal edit OBJECTIVE")
	case view == nil && change.Verb == goal.Clear:
		return fault.Code("GOAL_NONE_TO_CLEAR").Messagef("There is no goal to clear."), nil
	case view == nil && change.Verb != goal.Create:
		return fault.Message{}, goal.NotFound.Errorf(noGoal, usage)
	case view == nil: // This creates the first goal.
	case view.Phase == goal.Paused && change.Verb == goal.Pause:
		// An editor cancels the round first, which has paused the goal already.
		return describe(view), nil
	case view.Phase == goal.Complete && change.Objective != nil:
		change.Verb = goal.Create
	case change.Verb == goal.Create:
		return fault.Message{}, goal.AlreadyExists.Errorf("there is already an unfinished goal: " +
			"change it with /goal edit OBJECTIVE, or drop it with /goal clear")
	default:
		change.Ref = view.Ref()
	}
	view, err = goals.Change(a, change)
	if err != nil {
		return fault.Message{}, fault.CodeOf(err).Errorf("%w (/goal shows what you can do now)", err)
	}
	if view == nil {
		return fault.Code("GOAL_CLEARED").Messagef("The goal is cleared."), nil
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
		return goal.Change{}, fault.Code("GOAL_FLAGS_FIRST").Errorf(
			"give the flags on their own first, then /goal %s", change.Verb)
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

func describe(view *goal.View) fault.Message {
	if view == nil {
		return fault.Code("GOAL_NONE").Messagef(noGoal, usage)
	}
	lines := []fault.Message{
		// The parameter is not cut, as one of Messagef's would be.
		{Code: "GOAL_IS", Params: []string{view.Objective}, Text: "Goal: " + view.Objective},
		describeStatus(view),
		fault.Code("GOAL_ROUNDS").Messagef("Rounds: %d/%d", view.RoundsStarted, view.MaxGoalRounds),
	}
	if view.TokenBudget > 0 {
		lines = append(lines, fault.Code("GOAL_TOKENS").Messagef("Tokens: %d/%d", view.Tokens, view.TokenBudget))
	}
	if view.Verify != "" {
		lines = append(lines, describeCheck(view))
	}
	return commands.Lines(append(lines, describeNext(view))...)
}

func describeStatus(view *goal.View) fault.Message {
	switch {
	case view.Armed:
		return fault.Code("GOAL_ARMED").Messagef("Status: active, armed: rounds run whenever the agent is idle")
	case view.Phase == goal.Active:
		return fault.Code("GOAL_DISARMED").Messagef("Status: active, disarmed: nothing runs until you resume it")
	case view.Phase == goal.Blocked:
		reason := view.BlockedReason
		return fault.Code("GOAL_BLOCKED").Messagef("Status: blocked, disarmed (%s): %s", reason.Code, reason.Message)
	case view.Phase == goal.Complete && view.Verified:
		return fault.Code("GOAL_VERIFIED").Messagef("Status: complete, verified by the check")
	case view.Phase == goal.Complete:
		return fault.Code("GOAL_REPORTED").Messagef("Status: complete, as reported and not verified")
	}
	return fault.Code("GOAL_PAUSED").Messagef("Status: paused, disarmed")
}

func describeCheck(view *goal.View) fault.Message {
	if view.Check == nil {
		return fault.Code("GOAL_CHECK").Messagef("Check: %s", view.Verify)
	}
	said := fault.Code("GOAL_CHECKED").Messagef("Check: %s (last time: %s)", view.Verify, view.Check.Ending)
	said.Params[1] = string(jsonx.Must(verify.Ending(view.Check)))
	return said
}

func describeNext(view *goal.View) fault.Message {
	const can, others = "You can use: ", ", /goal edit OBJECTIVE, /goal clear"
	outOfRounds := view.RoundsStarted >= view.MaxGoalRounds
	outOfTokens := view.TokenBudget > 0 && view.Tokens >= view.TokenBudget
	switch {
	case view.Armed:
		return fault.Code("GOAL_CAN_PAUSE").Messagef(can + "/goal pause" + others)
	case view.Phase == goal.Complete:
		return fault.Code("GOAL_CAN_REPLACE").Messagef(can + "/goal OBJECTIVE, /goal clear")
	case outOfRounds && outOfTokens:
		const both = "/goal budget TOKENS, then /goal rounds N, then /goal resume"
		return fault.Code("GOAL_NEEDS_BOTH").Messagef(can + both + others)
	case outOfRounds:
		return fault.Code("GOAL_NEEDS_ROUNDS").Messagef(can + "/goal rounds N, then /goal resume" + others)
	case outOfTokens:
		return fault.Code("GOAL_NEEDS_TOKENS").Messagef(can + "/goal budget TOKENS, then /goal resume" + others)
	}
	return fault.Code("GOAL_CAN_RESUME").Messagef(can + "/goal resume" + others)
}
