package acp

import (
	"context"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// choice is an option for the person, and what choosing it means.
type choice struct {
	acp.PermissionOption
	outcome approval.Outcome
}

func allowOrReject(allow, reject string) []choice {
	once := acp.PermissionOption{OptionId: "allow-once", Kind: acp.PermissionOptionKindAllowOnce, Name: allow}
	refuse := acp.PermissionOption{OptionId: "reject-once", Kind: acp.PermissionOptionKindRejectOnce, Name: reject}
	return []choice{{once, approval.AllowedOnce}, {refuse, approval.Rejected}}
}

func keepRule(id acp.PermissionOptionId, name string, outcome approval.Outcome) choice {
	return choice{acp.PermissionOption{OptionId: id, Kind: acp.PermissionOptionKindAllowAlways, Name: name}, outcome}
}

// ask puts a call to the person. Any answer but the choices is a dismissal.
func (t *thread) ask(ctx context.Context, about call, choices []choice) (approval.Outcome, error) {
	var options []acp.PermissionOption
	for _, offered := range choices {
		options = append(options, offered.PermissionOption)
	}
	response, err := t.server.conn.RequestPermission(ctx, acp.RequestPermissionRequest{
		SessionId: t.id,
		ToolCall: acp.ToolCallUpdate{
			ToolCallId: about.ToolCallId,
			Title:      acp.PatchSet(about.Title),
			Kind:       acp.PatchSet(about.Kind),
			Status:     acp.PatchSet(acp.ToolCallStatusPending),
			RawInput:   acp.PatchSet(about.RawInput),
			Content:    acp.PatchSet(about.Content),
			Locations:  acp.PatchSet(about.Locations),
		},
		Options: options,
	})
	if err != nil {
		return approval.Unavailable, err
	}
	for _, offered := range choices {
		if selected := response.Outcome.Selected; selected != nil && selected.OptionId == offered.OptionId {
			return offered.outcome, nil
		}
	}
	return approval.Cancelled, nil
}

func (s *server) approve(ctx context.Context, request approval.Request) (approval.Outcome, error) {
	t, err := s.thread(acp.SessionId(request.Agent.ID()))
	if err != nil {
		return approval.Unavailable, nil // The editor does not show this agent.
	}
	var declared wire.ToolDisplay // A call that a plugin makes is not in the transcript.
	if registry, ok := tools.Key.Get(s.Context); ok {
		declared = registry.Display(request.Agent, request.ToolName)
	}
	about := describe(transcript.ToolItem(request.ID, request.ToolName, string(request.Arguments), declared), t.cwd)
	isAsked := func(item transcript.Item) bool { return item.ID == request.CallID }
	shown, isShown := t.feed.pending(request.Agent, isAsked)
	if isShown {
		about.ToolCallId = shown.ToolCallId
	}
	if change := request.Change; change != nil {
		about.Content = []acp.ToolCallContent{acp.ToolDiffContent(change.Path, change.After, change.Before)}
	}
	if len(about.Content) == 0 { // A title is cut short, and few editors show rawInput.
		about.Content = append(about.Content, code("json", string(jsonx.Pretty(about.RawInput))))
	}
	if request.Reason != "" {
		about.Content = append([]acp.ToolCallContent{code("", request.Reason)}, about.Content...)
	}
	choices := allowOrReject("Allow once", "Reject")
	if request.Offer != nil {
		about.Content = append(about.Content, code("", "Rule: allow "+request.Offer.String()))
		choices = append(choices,
			keepRule("allow-session", "Keep the rule for this session", approval.AllowedForSession),
			keepRule("allow-project", "Keep the rule in this project", approval.AllowedInProject))
	}
	outcome, err := t.ask(ctx, about, choices)
	if outcome.Allows() && isShown && ctx.Err() == nil {
		t.send(acp.UpdateToolCall(about.ToolCallId, acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
	}
	return outcome, err
}

// review has a plan approved, or a project trusted, as a call is. Other questions do not fit that form.
func (s *server) review(ctx context.Context, a *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
	question := asked[0]
	if a == nil || len(asked) > 1 || question.Intent == "" || len(question.Options) != 2 {
		return nil, questions.NoProvider.Errorf("the editor cannot show this question: ask it in your reply instead")
	}
	t, err := s.thread(acp.SessionId(a.ID()))
	if err != nil {
		return nil, questions.NoProvider.Errorf("%w", err)
	}
	about, ok := t.feed.pending(a, func(item transcript.Item) bool { return item.Call.Kind == wire.PlanTool })
	if !ok {
		about = describe(transcript.Item{Kind: transcript.Tool, ID: question.ID}, t.cwd)
	}
	about.Title = question.Question
	about.Content = []acp.ToolCallContent{acp.ToolContent(acp.TextBlock(question.Detail))}
	outcome, err := t.ask(ctx, about, allowOrReject(question.Options[0].Label, question.Options[1].Label))
	switch outcome {
	case approval.AllowedOnce:
		return []questions.Answer{{ID: question.ID, Selected: []string{question.Options[0].Label}}}, nil
	case approval.Rejected:
		return []questions.Answer{{ID: question.ID, Selected: []string{question.Options[1].Label}}}, nil
	}
	return nil, err
}
