package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

func (s *Service) command() commands.Command {
	return commands.Command{
		Name:        "plan",
		Usage:       "[off | message]",
		Description: "Have the agent propose a plan before it changes anything",
		Run: func(ctx context.Context, a *agent.Agent, input string) (string, error) {
			active := !strings.EqualFold(input, "off")
			outcome, err := s.Set(a, active)
			if err == nil && active && input != "" {
				err = a.Steer(llm.NewText(llm.Source{Kind: llm.FromUser}, input))
			}
			return commands.Say(ctx, describeMode(active, outcome == Queued)), err
		},
	}
}

func describeMode(active, queued bool) fault.Message {
	switch {
	case active && queued:
		return fault.Code("PLAN_ON_NEXT").Messagef("Plan mode is on from the next step. Leave it with /plan off.")
	case active:
		return fault.Code("PLAN_ON").Messagef("Plan mode is on. Leave it with /plan off.")
	case queued:
		return fault.Code("PLAN_OFF_NEXT").Messagef("Plan mode is off from the next step.")
	}
	return fault.Code("PLAN_OFF").Messagef("Plan mode is off.")
}

type submission struct {
	Plan string `json:"plan" doc:"The whole plan in Markdown, starting with a # heading."`
}

type verdict struct {
	Approved bool `json:"approved"`
}

func (s *Service) hasReviewer(a *agent.Agent) bool {
	service, ok := questions.Key.Get(s.c)
	return ok && service.CanAsk(a)
}

// exitTool is listed in either mode, so that a switch leaves the tool list as it was.
func (s *Service) exitTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name:    "exit_plan_mode",
		Display: wire.Shows(wire.PlanTool, "plan"),
		Description: "Only in plan mode: submit your finished plan for the user to review. " +
			"Approval ends plan mode; otherwise you get their feedback.",
		ReadOnly: true,
		Usable:   s.hasReviewer,
	}, s.submit, func(submission, verdict) string {
		return "The plan is approved and plan mode is over. Carry it out, starting with your next step."
	})
}

func (s *Service) submit(ctx context.Context, call *tools.Call, args submission) (verdict, error) {
	var active bool
	if call.Agent != nil {
		active, _ = s.Get(call.Agent)
	}
	service, ok := questions.Key.Get(s.c)
	switch {
	case !active:
		return verdict{}, errors.New("exit_plan_mode is only available in plan mode")
	case !strings.HasPrefix(strings.TrimSpace(args.Plan), "#"):
		return verdict{}, tools.InvalidArgs.Errorf("plan must be Markdown that starts with a # heading")
	case !ok:
		return verdict{}, errNoReviewer()
	}
	const approve = "Approve"
	answers, err := service.Ask(ctx, call.Agent, questions.Question{
		ID:       questions.PlanReview,
		Intent:   questions.PlanReview,
		Header:   "Plan review",
		Question: "Go ahead with this plan?",
		Detail:   args.Plan,
		Options: []questions.Option{
			{Label: approve, Description: "Leave plan mode and carry it out."},
			{Label: "Keep planning", Description: "Stay in plan mode."},
		},
	})
	switch {
	case errors.Is(err, questions.NoProvider):
		return verdict{}, errNoReviewer()
	case errors.Is(err, questions.Cancelled):
		return verdict{}, questions.Cancelled.Errorf("the user dismissed the review: " +
			"stay in plan mode, stop, and wait for their next message")
	case err != nil:
		return verdict{}, err
	case answers[0].Custom != "":
		return verdict{}, fmt.Errorf("the plan is not approved. "+
			"Revise it in the light of the user's feedback: %s", answers[0].Custom)
	case !slices.Equal(answers[0].Selected, []string{approve}):
		return verdict{}, errors.New("the plan is not approved: the user wants you to keep planning")
	}
	_, err = s.set(call.Agent, false, true)
	return verdict{Approved: true}, err
}

func errNoReviewer() error {
	return questions.NoProvider.Errorf("nobody is available to review the plan: " +
		"stay in plan mode, and give the plan as your final answer")
}
