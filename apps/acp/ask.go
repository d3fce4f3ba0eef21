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

const (
	allowOnce  acp.PermissionOptionId = "allow-once"
	rejectOnce acp.PermissionOptionId = "reject-once"
)

// ask puts a call to the person. Any answer but the two options is a dismissal.
func (t *thread) ask(ctx context.Context, about call, allow, reject string) (approval.Outcome, error) {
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
		Options: []acp.PermissionOption{
			{OptionId: allowOnce, Kind: acp.PermissionOptionKindAllowOnce, Name: allow},
			{OptionId: rejectOnce, Kind: acp.PermissionOptionKindRejectOnce, Name: reject},
		},
	})
	if err != nil {
		return approval.Unavailable, err
	}
	if selected := response.Outcome.Selected; selected != nil {
		switch selected.OptionId {
		case allowOnce:
			return approval.AllowedOnce, nil
		case rejectOnce:
			return approval.Rejected, nil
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
	if len(about.Content) == 0 { // A title is cut short, and few editors show rawInput.
		about.Content = append(about.Content, code("json", string(jsonx.Pretty(about.RawInput))))
	}
	if request.Reason != "" {
		about.Content = append([]acp.ToolCallContent{code("", request.Reason)}, about.Content...)
	}
	outcome, err := t.ask(ctx, about, "Allow once", "Reject")
	if outcome == approval.AllowedOnce && isShown && ctx.Err() == nil {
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
	outcome, err := t.ask(ctx, about, question.Options[0].Label, question.Options[1].Label)
	switch outcome {
	case approval.AllowedOnce:
		return []questions.Answer{{ID: question.ID, Selected: []string{question.Options[0].Label}}}, nil
	case approval.Rejected:
		return []questions.Answer{{ID: question.ID, Selected: []string{question.Options[1].Label}}}, nil
	}
	return nil, err
}
