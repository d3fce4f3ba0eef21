// Package goaltool gives models get_goal, create_goal and update_goal, and decides
// on whose authority they may use them.
package goaltool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	getDescription    = "Read this session's goal, with the id and revision that an update needs."
	createDescription = "Set a long objective that you keep working on in automatic rounds, until you mark it " +
		"complete. Use it when a person asks, in any words, for work that outlasts a turn, and never for routine work."
	updateDescription = "Change the goal. edit, pause and resume need a person's request in this turn. " +
		"After a restart an active goal is disarmed: resume it when asked to go on. Only the user resumes a " +
		"paused one. complete: the whole objective is achieved. " +
		"blocked: the same obstacle has lasted %d rounds in a row; difficulty is not an obstacle."
	closing = "<goal_%[1]s>\nObjective: %[2]s\n%[3]s\nWrite your closing message to the user now: %[4]s. " +
		"State only what this session supports, and call no more tools.\n</goal_%[1]s>"
)

type config struct {
	BlockedAfterConsecutiveRounds int `json:"blockedAfterConsecutiveRounds,omitzero" min:"1" doc:"the first round that may report a blocker"`
}

type toolset struct {
	config
	goals *goal.Service
}

// Plugin registers the tools.
func Plugin() plugin.Definition {
	return plugin.Define("tool-goal", config{3}, func(c *cordis.Context, config config) error {
		t, prompts := toolset{config, goal.Key.Use(c)}, prompt.Key.Use(c)
		tool := func(name, description string) tools.Tool {
			display := wire.Shows(wire.TaskTool, "objective", "action")
			return tools.Tool{
				Name: name, Description: description, Display: display,
				ReadOnly: true, Usable: isTopLevel,
			}
		}
		updating := fmt.Sprintf(updateDescription, t.BlockedAfterConsecutiveRounds)
		return errors.Join(
			prompts.Context(c, prompt.Section{Name: "goal:objective", Order: 125, Compute: t.restate}),
			tools.Key.Use(c).Register(c,
				tools.Define(tool("get_goal", getDescription), t.get, nil),
				tools.Define(tool("create_goal", createDescription), t.create, nil),
				tools.Define(tool("update_goal", updating), t.update, nil),
			),
		)
	}, agent.Key, goal.Key, tools.Key, prompt.Key)
}

// restate keeps an unfinished objective in view once history has been rewritten.
func (t toolset) restate(a *agent.Agent) string {
	if a.Session().Surface().Generation == 0 {
		return ""
	}
	view, _ := t.goals.Get(a)
	if view == nil || view.Phase == goal.Complete {
		return ""
	}
	objective := jsonx.Must(view.Objective)
	return fmt.Sprintf("This session's goal is %s. Its objective, word for word: %s", view.Phase, objective)
}

type reply struct {
	Goal       *shown `json:"goal"`
	Activation string `json:"activation,omitzero"`
}

type shown struct {
	wire.Goal
	wire.GoalAccount
	RoundsStarted int `json:"roundsStarted"`
}

func show(view *goal.View, err error) (reply, error) {
	switch {
	case view == nil:
		return reply{}, err
	case view.Armed:
		return reply{&shown{view.Goal, view.GoalAccount, view.RoundsStarted}, "armed"}, err
	}
	return reply{&shown{view.Goal, view.GoalAccount, view.RoundsStarted}, "disarmed"}, err
}

func (t toolset) get(ctx context.Context, call *tools.Call, _ struct{}) (reply, error) {
	view, _, err := t.authorize(ctx, call)
	return show(view, err)
}

type createArgs struct {
	Objective     string `json:"objective" doc:"What must be true when the goal is complete."`
	MaxGoalRounds *int   `json:"max_goal_rounds,omitzero" doc:"Only if the user gave a number."`
}

func (t toolset) create(ctx context.Context, call *tools.Call, args createArgs) (reply, error) {
	_, authority, err := t.authorize(ctx, call)
	if err != nil {
		return reply{}, err
	}
	if authority != human {
		return reply{}, errNeedsHuman("create a goal")
	}
	change := goal.Change{
		Verb:          goal.Create,
		Objective:     &args.Objective,
		MaxGoalRounds: args.MaxGoalRounds,
		ByModel:       true,
	}
	return show(t.goals.Change(call.Agent, change))
}

type updateArgs struct {
	GoalID        string `json:"goal_id" doc:"From get_goal."`
	Revision      int    `json:"revision"`
	Action        string `json:"action" enum:"edit,pause,resume,complete,blocked"`
	Objective     string `json:"objective,omitzero" doc:"For edit only."`
	MaxGoalRounds int    `json:"max_goal_rounds,omitzero" doc:"For edit only."`
	BlockedReason string `json:"blocked_reason,omitzero" doc:"For blocked only: the obstacle, and what would remove it."`
}

func (args updateArgs) change() (goal.Change, error) {
	ref := goal.Ref{ID: args.GoalID, Revision: args.Revision}
	change := goal.Change{Verb: goal.Verb(args.Action), Ref: ref, ByModel: true}
	if args.Objective != "" {
		change.Objective = &args.Objective
	}
	if args.MaxGoalRounds != 0 {
		change.MaxGoalRounds = &args.MaxGoalRounds
	}
	if args.Action == "blocked" {
		change.Verb = goal.Block
		change.Blocker = &wire.Blocker{Code: "model-reported", Message: args.BlockedReason}
	}
	switch {
	case change.Verb != goal.Edit && (change.Objective != nil || change.MaxGoalRounds != nil):
		return change, InvalidUpdate.Errorf("objective and max_goal_rounds go only with the action edit")
	case change.Verb != goal.Block && args.BlockedReason != "":
		return change, InvalidUpdate.Errorf("blocked_reason goes only with the action blocked")
	case change.Verb == goal.Block && strings.TrimSpace(args.BlockedReason) == "":
		return change, InvalidUpdate.Errorf("the action blocked needs a blocked_reason")
	}
	return change, nil
}

func (t toolset) update(ctx context.Context, call *tools.Call, args updateArgs) (reply, error) {
	view, authority, err := t.authorize(ctx, call)
	if err != nil {
		return reply{}, err
	}
	change, err := args.change()
	ending := change.Verb == goal.Finish || change.Verb == goal.Block
	switch {
	case args.GoalID == "" || args.GoalID != strings.TrimSpace(args.GoalID) || args.Revision < 1:
		return reply{}, InvalidUpdate.Errorf("copy goal_id and revision exactly from get_goal")
	case authority == none && ending:
		return reply{}, AuthorityRequired.Errorf("a goal can be ended " +
			"only on a person's request or in its current round")
	case authority != human && !ending:
		return reply{}, errNeedsHuman(args.Action + " the goal")
	case err != nil:
		return reply{}, err
	case change.Verb == goal.Resume && view != nil && view.Ref() == change.Ref && view.Phase == goal.Paused:
		return reply{}, ResumePaused.Errorf("the goal is paused, and only the user can resume it, with /goal resume")
	case change.Verb == goal.Block && authority == round && view.RoundsStarted < t.BlockedAfterConsecutiveRounds:
		return reply{}, BlockThreshold.Errorf("this is round %d, "+
			"and a blocker may be reported from round %d: keep trying",
			view.RoundsStarted, t.BlockedAfterConsecutiveRounds)
	}
	if change.Verb == goal.Finish {
		view, err = t.goals.Claim(ctx, call.Agent, change.Ref)
	} else {
		view, err = t.goals.Change(call.Agent, change)
	}
	if err == nil && authority == round {
		call.Defer(closingNotice(view))
	}
	return show(view, err)
}

func closingNotice(view *goal.View) *llm.Message {
	state := "The goal is marked complete."
	content := "the outcome, how it was verified, and where the results are"
	if view.Verified {
		state = "The goal is marked complete, and the user's check passed."
	}
	if view.BlockedReason != nil {
		state = fmt.Sprintf("Blocked: %s", jsonx.Must(view.BlockedReason.Message))
		content = "the progress so far, the obstacle, and what is needed to go on"
	}
	source := llm.Source{
		Kind:   llm.FromPlugin,
		Plugin: "tool-goal",
		Form:   "notice",
		Extra:  map[string]json.RawMessage{"summary": jsonx.Must("goal " + view.Phase)},
	}
	return llm.NewText(source, fmt.Sprintf(closing, view.Phase, jsonx.Must(view.Objective), state, content))
}
