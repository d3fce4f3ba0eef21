// Package transcript folds a log into what people see. It reads only the events
// that append to the history, so compaction erases nothing from it.
package transcript

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Kind says which fields of an [Item] are in use.
type Kind string

// The kinds of item.
const (
	User       Kind = "user"       // Text
	Context    Kind = "context"    // Text that the plugin Name gave the model; Display
	Notice     Kind = "notice"     // Text that the plugin Name logged for people; Display
	Reasoning  Kind = "reasoning"  // Text
	Assistant  Kind = "assistant"  // Text
	Tool       Kind = "tool"       // ID, Name, Input, Call; once it has a result, Text, Failed, Code, Meta, Lines
	Command    Kind = "command"    // ID, Name, Input; once it is done, Text, Failed, Code
	Retry      Kind = "retry"      // Text and Code of the failure; DelayMs
	Compaction Kind = "compaction" // Text of the summary
	TurnEnd    Kind = "turn-end"   // Name is the kind of ending; Text, Failed, Code, Usage
)

// Item is one thing to show. Its strings are raw: make them safe for the medium.
type Item struct {
	Kind    Kind       `json:"kind"`
	Seq     int        `json:"seq"`
	Time    int64      `json:"time"`          // Unix milliseconds
	Turn    int        `json:"turn,omitzero"` // 0 between turns
	ID      string     `json:"id,omitzero"`
	Parent  string     `json:"parent,omitzero"` // the call whose script made this call
	Name    string     `json:"name,omitzero"`
	Input   string     `json:"input,omitzero"`
	Text    string     `json:"text,omitzero"`
	Pending bool       `json:"pending,omitzero"`
	Failed  bool       `json:"failed,omitzero"`
	Code    fault.Code `json:"code,omitzero"`
	DelayMs float64    `json:"delayMs,omitzero"`
	Meta    any        `json:"meta,omitzero"`
	Usage   *llm.Usage `json:"usage,omitzero"`

	Images  []wire.Image `json:"images,omitzero"` // of a person's message or a tool's result
	Params  []string     `json:"params,omitzero"` // of Code, as in [fault.Message]
	Lines   *LineCounts  `json:"lines,omitzero"`
	Call    Call         `json:"call,omitzero"`
	Display wire.Display `json:"display,omitzero"`

	// UndoneAt is the seq of the rewind that took the item out of the conversation, or 0.
	UndoneAt int `json:"undoneAt,omitzero"`
}

// Transcript is a conversation so far. The zero value is empty; it must not be
// copied or used concurrently.
type Transcript struct {
	Title string    `json:"title,omitzero"`
	Model string    `json:"model,omitzero"`
	Turns int       `json:"turns"`
	Usage llm.Usage `json:"usage"`
	Items []Item    `json:"items"` // only ever appended to; a pending item changes once

	turn            int
	turnUsage       llm.Usage
	replyUsage      *llm.Usage      // of the last reply
	pending         []int           // the items that await their outcome
	changed         []int           // the items that the event being added has touched
	reasoning, text strings.Builder // the draft

	approvals map[string]string // from each open approval to its call
	withdrawn map[string]bool   // the calls whose approval was cancelled
}

// Of folds a whole log.
func Of(events []session.Event) *Transcript {
	t, settled := new(Transcript), settledPart(events)
	for i, e := range events {
		if i >= settled || !session.AssistantChunk.Is(e) {
			t.Add(e)
		}
	}
	return t
}

// settledPart returns the length of the part of a log whose chunks are drafts that
// nobody will see.
func settledPart(events []session.Event) int {
	n := len(events)
	for n > 0 && !session.StepEnd.Is(events[n-1]) {
		n--
	}
	return n
}

// Draft returns the reply that is streaming in. It is emptied when the reply
// becomes items, or its attempt fails.
func (t *Transcript) Draft() (reasoning, text string) { return t.reasoning.String(), t.text.String() }

// Add folds in the next event, and returns the indexes of the items that it
// added or completed. An event that cannot be read shows nothing.
func (t *Transcript) Add(e session.Event) (changed []int) {
	t.changed = nil
	if e.SurfaceOp != nil && e.SurfaceOp.Replace {
		return nil
	}
	switch e.Type {
	case string(session.TurnStart):
		turn, _ := session.TurnStart.Read(e)
		t.turn, t.Turns, t.turnUsage = turn.Turn, turn.Turn, llm.Usage{}
	case string(session.TurnEnd):
		t.endTurn(e)
	case "llm/retry": // The attempt that was streaming has failed.
		t.dropDraft()
		if item, ok := eventItem(e); ok {
			t.push(e, item)
		}
	case string(session.Rewound):
		t.rewind(e)
	case string(session.StepEnd):
		t.dropDraft()
	case string(session.RequestContext):
		route, _ := session.RequestContext.Read(e)
		t.Model = route.Model
	case string(session.UserMessage):
		t.addInput(e)
	case string(session.AssistantChunk):
		t.addChunk(e)
	case string(session.AssistantMessage):
		t.addReply(e)
	case string(session.ToolResult):
		t.addResult(e)
	case string(commands.Began):
		use, _ := commands.Began.Read(e)
		t.push(e, Item{Kind: Command, ID: use.ID, Name: use.Name, Input: use.Input, Pending: true})
	case string(commands.Ended):
		use, _ := commands.Ended.Read(e)
		item := t.complete(use.ID)
		said := fault.Message{Code: use.Code, Params: use.Params, Text: use.Output}
		if item.Failed = use.Kind == "error"; item.Failed {
			said = said.Plain()
		}
		item.Text, item.Code, item.Params = said.Text, said.Code, said.Params
	case string(approval.Asked), string(approval.Decided):
		t.addApproval(e)
	case string(subagent.Described): // A child goes by the label that its parent gave it.
		descriptor, _ := subagent.Described.Read(e)
		t.Title = cmp.Or(descriptor.Label, t.Title)
	case string(session.EndSeed): // Whatever was running did not come along.
		for len(t.pending) > 0 {
			t.complete(t.Items[t.pending[0]].ID).Failed = true
		}
	case "compaction/summary", "tool/code-dispatch-start", "tool/code-dispatch":
		t.addPluginEvent(e)
	default:
		if title, ok := session.TitleOf(e); ok {
			t.Title = title
		} else if item, ok := eventItem(e); ok {
			t.push(e, item)
		}
	}
	return t.changed
}

func (t *Transcript) push(e session.Event, item Item) {
	item.Seq, item.Time, item.Turn = e.Seq, e.Time, t.turn
	if item.Pending {
		t.pending = append(t.pending, len(t.Items))
	}
	t.changed, t.Items = append(t.changed, len(t.Items)), append(t.Items, item)
}

// complete returns the pending item with this id, or a spare if there is none.
func (t *Transcript) complete(id string) *Item {
	at := slices.IndexFunc(t.pending, func(i int) bool { return t.Items[i].ID == id })
	if at < 0 {
		return new(Item)
	}
	item := &t.Items[t.pending[at]]
	item.Pending, t.changed = false, append(t.changed, t.pending[at])
	t.pending = slices.Delete(t.pending, at, at+1)
	return item
}

// rewind marks what the model no longer has, and unmarks what it has again. It reports no item as
// changed, since a front end that tells of events in order must not tell of them twice.
func (t *Transcript) rewind(e session.Event) {
	rewind, err := session.Rewound.Read(e)
	if err != nil {
		return
	}
	for i := range t.Items {
		switch item := &t.Items[i]; {
		case item.Kind == Command: // A command was never the model's.
		case item.Seq >= rewind.To && item.UndoneAt == 0:
			item.UndoneAt = e.Seq
		case item.Seq < rewind.To && item.UndoneAt >= rewind.To:
			item.UndoneAt = 0
		}
	}
}

func (t *Transcript) addInput(e session.Event) {
	message, _ := session.UserMessage.Read(e)
	if message == nil {
		return
	}
	if message.Source.Kind == llm.FromUser {
		t.push(e, Item{Kind: User, ID: message.ID, Text: message.Text(), Images: wire.ImagesIn(message.Content)})
	} else {
		t.push(e, contextItem(message))
	}
}

func (t *Transcript) addChunk(e session.Event) {
	switch data, _ := session.AssistantChunk.Read(e); data.Chunk.Type {
	case llm.TextDelta:
		t.text.WriteString(data.Chunk.Text)
	case llm.ReasoningDelta:
		t.reasoning.WriteString(data.Chunk.Text)
	case llm.Finish:
		if reason := data.Chunk.Reason; reason != nil && reason.Kind == llm.Errored {
			t.dropDraft()
		}
	}
}

func (t *Transcript) dropDraft() {
	t.reasoning.Reset()
	t.text.Reset()
}

func (t *Transcript) addReply(e session.Event) {
	t.dropDraft()
	reply, _ := session.AssistantMessage.Read(e)
	t.count(reply.Usage)
	t.replyUsage = reply.Usage
	if reply.Message == nil {
		return
	}
	for _, block := range reply.Message.Content {
		switch {
		case block.Type == llm.ToolCall:
			t.push(e, ToolItem(block.ID, block.Name, block.Arguments, reply.Tools[block.Name]))
		case block.Type == llm.Reasoning && block.Text != "":
			t.push(e, Item{Kind: Reasoning, Text: block.Text})
		case block.Type == llm.Text && block.Text != "":
			t.push(e, Item{Kind: Assistant, Text: block.Text})
		}
	}
}

func (t *Transcript) addResult(e session.Event) {
	logged, _ := session.ToolResult.Read(e)
	if logged.Message == nil || len(logged.Message.Content) == 0 {
		return
	}
	block := logged.Message.Content[0]
	r := result{
		text: llm.Join(block.Content, llm.Text), images: wire.ImagesIn(block.Content),
		failed: block.IsError, meta: logged.Meta,
	}
	if logged.Error != nil {
		r.code = logged.Error.Code
	}
	t.finishCall(block.ToolCallID, r)
}

// pluginEvent is what is shown of the events whose types belong to plugins, which this
// package does not import.
type pluginEvent struct {
	Summary   json.RawMessage  `json:"summary"` // text or blocks
	Usage     *llm.Usage       `json:"usage"`
	Parent    string           `json:"parentCallId"`
	ID        string           `json:"subCallId"`
	Name      string           `json:"name"`
	Arguments json.RawMessage  `json:"arguments"` // a value, or a string that holds one
	Tool      wire.ToolDisplay `json:"toolDisplay"`
	IsError   bool             `json:"isError"`
	Content   json.RawMessage  `json:"content"`
}

func (t *Transcript) addPluginEvent(e session.Event) {
	switch data, _ := jsonx.Decode[pluginEvent](e.Data); e.Type {
	case "compaction/summary":
		t.count(data.Usage)
		t.push(e, Item{Kind: Compaction, Text: textOf(data.Summary)})
	case "tool/code-dispatch-start":
		item := ToolItem(data.ID, data.Name, textOf(data.Arguments), data.Tool)
		item.Parent = data.Parent
		t.push(e, item)
	default:
		t.finishCall(data.ID, result{text: textOf(data.Content), failed: data.IsError})
	}
}

func textOf(value json.RawMessage) string {
	if text, err := jsonx.Decode[string](value); err == nil {
		return text
	} else if blocks, err := jsonx.Decode[[]llm.Block](value); err == nil {
		return llm.Join(blocks, llm.Text)
	}
	return string(value)
}

func (t *Transcript) endTurn(e session.Event) {
	end, _ := session.TurnEnd.Read(e)
	item := Item{Kind: TurnEnd, Name: end.Reason.Kind, Usage: new(t.turnUsage)}
	item.Failed = end.Reason.Kind != session.Completed
	if failure := end.Reason.Error; failure != nil {
		item.Text, item.Code = plain(failure.Message), failure.Code
	} else if end.Reason.Cause != nil {
		item.Text = plain(end.Reason.Cause.Error())
	}
	t.push(e, item)
	t.turn = 0
}

func (t *Transcript) count(usage *llm.Usage) {
	if usage == nil {
		return
	}
	t.Usage.Add(*usage)
	t.turnUsage.Add(*usage)
}
