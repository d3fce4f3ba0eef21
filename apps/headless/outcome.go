package headless

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/runtime/fault"
)

func failure(ending *session.Ending) error {
	switch {
	case ending == nil || ending.Kind == session.Completed:
		return nil
	case ending.Error != nil && ending.Error.Code == fault.Unknown:
		return fmt.Errorf("%w: %w", fault.Unknown, ending.Error)
	case ending.Error != nil:
		return ending.Error
	case ending.Kind == session.MaxTokens:
		return errors.New("max-tokens: the model ran out of output tokens before it had finished")
	case ending.Kind == session.Blocked:
		return errors.New("blocked: a plugin refused the step")
	case ending.Cause != nil && ending.Cause.Kind == agent.ByDisposal:
		return errors.New("aborted: a reload stopped a plugin that the agent needs; carry on with --continue")
	}
	return fmt.Errorf("%s: the turn did not finish", ending.Kind)
}

// withResumeHint says how to carry on after an outage or a limit, which may also have stopped a goal.
func withResumeHint(err error, hasGoal bool) error {
	var lead string
	switch code := fault.CodeOf(err); {
	case llm.IsOutage(code):
		lead = "Once the provider answers, carry on"
	case code == outOfSteps || code == budget.Spent:
		lead = "Carry on"
	default:
		return err
	}
	prompt := "go on"
	if hasGoal {
		prompt = "/goal resume"
	}
	return fmt.Errorf("%w\n%s with --continue %q", err, lead, prompt)
}

// unfinishedGoal fails a run that took goal rounds, or was promised them, without
// completing the goal.
func (r runner) unfinishedGoal(a *agent.Agent, events []session.Event) error {
	worked := slices.ContainsFunc(events, isGoalRound)
	goals, ok := goal.Key.Get(r.c)
	if !ok || !worked && !slices.ContainsFunc(events, goal.Logged.Is) {
		return nil
	}
	view, err := goals.Get(a)
	if view == nil || view.Phase == goal.Complete {
		return err
	}
	moved := !onlyEdited(events)
	switch {
	case moved && view.Phase == goal.Blocked && (worked || view.BlockedReason.Code != "model-reported"):
		code, why := view.BlockedReason.Code, view.BlockedReason.Message
		return fmt.Errorf("%s: the goal is blocked after %d rounds: %s", code, view.RoundsStarted, why)
	case worked, moved && view.Phase == goal.Active && !view.Armed:
		const hint = `carry on with --continue "/goal resume"`
		return fmt.Errorf("goal-unfinished: the goal is %s after %d rounds; %s", view.Phase, view.RoundsStarted, hint)
	}
	return nil
}

// unfinishedLoop fails a task that was /ralph unless its loop completed, whatever the agent said of it.
func unfinishedLoop(line string, task conversation.Task) error {
	if name, _, isCommand := commands.Parse(line); !isCommand || name != "ralph" {
		return nil
	}
	loop := task.Loop()
	if loop == nil || loop.State == workflow.LoopComplete {
		return nil
	}
	return fmt.Errorf("%s: the loop did not complete (run %s)", cmp.Or(loop.State, workflow.Interrupted), loop.ID)
}

func isGoalRound(e session.Event) bool {
	if !session.UserMessage.Is(e) {
		return false
	}
	message, _ := session.UserMessage.Read(e)
	_, isRound := goal.RoundOf(message)
	return isRound
}

// onlyEdited reports whether events neither started nor stopped the goal.
func onlyEdited(events []session.Event) bool {
	return !slices.ContainsFunc(events, func(e session.Event) bool {
		if !goal.Logged.Is(e) {
			return false
		}
		change, _ := goal.Logged.Read(e)
		return change.Operation != goal.Edit
	})
}
