package acp

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/person/todo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/internal/text"
)

// feed turns a session's log into updates, the same way live and in a replay.
type feed struct {
	send    func(acp.SessionUpdate)
	cwd     string
	awaited atomic.Bool // A prompt's response will report how the turn ends.

	mu     sync.Mutex
	live   bool // The history is behind it.
	log    conversation.Feed
	calls  map[string]call // the unfinished, by the model's id
	draft  draft
	window int // the model's context, in tokens
}

// draft is what has been streamed of one attempt at a reply.
type draft struct {
	seq           int
	said, thought bool
}

// begin shows the history, or passes over it.
func (f *feed) begin(a *agent.Agent, replay bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if replay {
		f.advance(a)
	} else {
		route, _ := session.RequestContext.Last(a.Session())
		f.window = route.ContextWindow
		f.log.Skip(a.Session())
	}
	f.live = true
}

// catchUp shows what has been logged since the last call.
func (f *feed) catchUp(a *agent.Agent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.live {
		f.advance(a)
	}
}

// pending finds an unfinished call, once the editor has been told of it.
func (f *feed) pending(a *agent.Agent, match func(transcript.Item) bool) (call, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.advance(a)
	for _, c := range f.calls {
		if match(c.item) {
			return c, true
		}
	}
	return call{}, false
}

func (f *feed) advance(a *agent.Agent) {
	f.log.Read(a.Session(), func(e session.Event, items []transcript.Item) {
		if session.AssistantChunk.Is(e) && f.live {
			f.stream(e)
		}
		for _, item := range items {
			f.show(item)
		}
		f.showState(e)
	})
}

// say, think and quote add to the message that began at the event seq.
func (f *feed) say(seq int, words string) {
	update := acp.UpdateAgentMessageText(words)
	update.AgentMessageChunk.MessageId = new(acp.MessageId(fmt.Sprint("message-", seq)))
	f.send(update)
}

func (f *feed) think(seq int, words string) {
	update := acp.UpdateAgentThoughtText(words)
	update.AgentThoughtChunk.MessageId = new(acp.MessageId(fmt.Sprint("thought-", seq)))
	f.send(update)
}

func (f *feed) quote(seq int, words string) {
	update := acp.UpdateUserMessageText(words)
	update.UserMessageChunk.MessageId = new(acp.MessageId(fmt.Sprint("prompt-", seq)))
	f.send(update)
}

// remark sets dsh's own words apart, even in an editor that ignores message ids.
func remark(format string, args ...any) string {
	return "\n\n[dsh: " + text.Line(fmt.Sprintf(format, args...), 500) + "]\n\n"
}

func (f *feed) stream(e session.Event) {
	logged, _ := session.AssistantChunk.Read(e)
	f.draft.seq = cmp.Or(f.draft.seq, e.Seq)
	switch chunk := logged.Chunk; {
	case chunk.Type == llm.TextDelta && chunk.Text != "":
		f.draft.said = true
		f.say(f.draft.seq, chunk.Text)
	case chunk.Type == llm.ReasoningDelta && chunk.Text != "":
		f.draft.thought = true
		f.think(f.draft.seq, chunk.Text)
	case chunk.Type == llm.Finish && chunk.Reason != nil && chunk.Reason.Kind == llm.Errored:
		if f.draft.said { // The protocol cannot take text back.
			f.say(f.draft.seq, remark("the model's reply broke off here, and is discarded"))
		}
		f.draft = draft{}
	}
}

func (f *feed) show(item transcript.Item) {
	switch {
	case item.Kind == transcript.User && !f.live:
		f.quote(item.Seq, item.Text)
	case item.Kind == transcript.Assistant && !f.draft.said:
		f.say(item.Seq, item.Text)
	case item.Kind == transcript.Reasoning && !f.draft.thought:
		f.think(item.Seq, item.Text)
	case item.Kind == transcript.Tool && item.Pending:
		c := describe(item, f.cwd)
		if item.Parent != "" {
			c.Status = acp.ToolCallStatusInProgress
		}
		f.calls[item.ID] = c
		f.send(acp.SessionUpdate{ToolCall: &c.SessionUpdateToolCall})
	case item.Kind == transcript.Tool:
		f.send(f.calls[item.ID].conclude(item))
		delete(f.calls, item.ID)
	case item.Kind == transcript.Command && item.Pending && !f.live:
		f.quote(item.Seq, strings.TrimSpace("/"+item.Name+" "+item.Input))
	case item.Kind == transcript.Command && strings.Contains(item.Text, "\n@@ -"): // A diff is not Markdown.
		f.say(item.Seq, fenced("diff", item.Text)+"\n\n")
	case item.Kind == transcript.Command && item.Text != "" && (!item.Failed || !f.live):
		f.say(item.Seq, item.Text+"\n\n")
	case item.Kind == transcript.Retry && f.live:
		f.think(item.Seq, remark("%s", item.Headline()))
	case item.Display.Kind != "":
		f.think(item.Seq, remark("%s", item.Headline()))
	case item.Kind == transcript.Compaction:
		f.think(item.Seq, remark("the conversation was compacted"))
	case item.Kind == transcript.TurnEnd && item.Name == session.Errored && !f.awaited.Load():
		f.say(item.Seq, remark("the turn failed with %s: %s", item.Code, item.Text))
	}
}

// showState shows what the transcript leaves out.
func (f *feed) showState(e session.Event) {
	switch e.Type {
	case string(session.StepEnd):
		f.draft = draft{}
	case string(session.RequestContext):
		route, _ := session.RequestContext.Read(e)
		f.window = route.ContextWindow
	case string(session.AssistantMessage):
		if reply, _ := session.AssistantMessage.Read(e); reply.Usage != nil && f.window > 0 {
			usage := acp.SessionUsageUpdate{Used: int64(reply.Usage.Total()), Size: int64(f.window)}
			f.send(acp.SessionUpdate{UsageUpdate: &usage})
		}
	case string(session.ToolCall):
		taken, _ := session.ToolCall.Read(e)
		if c, ok := f.calls[taken.CallID]; ok && f.live {
			f.send(acp.UpdateToolCall(c.ToolCallId, acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
		}
	case string(todo.Written):
		list, _ := todo.Written.Read(e)
		entries := make([]acp.PlanEntry, len(list.Todos))
		for i, item := range list.Todos {
			entries[i] = acp.PlanEntry{
				Content:  item.Content,
				Status:   acp.PlanEntryStatus(item.Status),
				Priority: acp.PlanEntryPriorityMedium,
			}
		}
		f.send(acp.UpdatePlan(entries...))
	case string(presets.Selected):
		if selected, _ := presets.Selected.Read(e); f.live {
			mode := acp.SessionCurrentModeUpdate{CurrentModeId: acp.SessionModeId(selected.Preset)}
			f.send(acp.SessionUpdate{CurrentModeUpdate: &mode})
		}
	case string(goal.Logged):
		change, _ := goal.Logged.Read(e)
		if change.Operation == goal.Block && change.Goal != nil && change.Goal.BlockedReason != nil {
			reason := change.Goal.BlockedReason
			f.say(e.Seq, remark("the goal is blocked (%s): %s", reason.Code, reason.Message))
		}
	default:
		if title, ok := session.TitleOf(e); ok {
			f.send(acp.SessionUpdate{SessionInfoUpdate: &acp.SessionSessionInfoUpdate{Title: acp.PatchSet(title)}})
		}
	}
}
