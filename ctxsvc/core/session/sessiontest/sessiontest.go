// Package sessiontest makes logs for tests, shaped like those of the agent loop.
package sessiontest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Log builds events. Beside them it keeps, by other means than package session
// does, what the model was sent. The zero value is empty.
type Log struct {
	Events []session.Event
	Sent   [][]string // the ids of the messages of each request
	Step   session.Step

	history []session.Node
}

// Add appends an event that is not a message, and returns its seq.
func (l *Log) Add(eventType string, payload any) int {
	seq := len(l.Events)
	l.Events = append(l.Events, session.Event{
		Type:      eventType,
		Seq:       seq,
		Time:      1_700_000_000_000 + int64(seq*7),
		Data:      jsonx.Must(payload),
		Ignorable: !session.Required(eventType),
	})
	return seq
}

func (l *Log) message(eventType string, payload any, message *llm.Message, sources ...int) {
	message.ID = fmt.Sprint("m", len(l.Events))
	seq := l.Add(eventType, payload)
	l.Events[seq].SurfaceOp, l.Events[seq].Sources = new(session.SurfaceOp), sources
	l.history = append(l.history, session.Node{Seq: seq, Message: message})
}

// Header logs a request header.
func (l *Log) Header(system string) {
	preamble := &session.Preamble{Config: llm.Config{Provider: "test", Model: "small"}, System: system}
	l.Add("request/header", session.HeaderChange{Header: preamble, Reason: "change"})
}

// Ask opens a turn and its first step with a person's message.
func (l *Log) Ask(text string) {
	l.Step = session.Step{Turn: l.Step.Turn + 1, Step: 1}
	l.Add("turn/start", session.Turn{Turn: l.Step.Turn})
	l.Add("step/start", l.Step)
	message := llm.NewText(llm.Source{Kind: llm.FromUser}, text)
	l.message("user/message", message, message)
	if l.Step.Turn == 1 {
		l.Header(strings.Repeat("Be brief. ", 200))
	}
}

// Stream logs the chunks of one attempt, a word in each.
func (l *Log) Stream(text, finish string) (seqs []int) {
	var ids []string
	for _, node := range l.history {
		ids = append(ids, node.Message.ID)
	}
	l.Sent = append(l.Sent, ids)
	for word := range strings.SplitAfterSeq(text, " ") {
		seqs = append(seqs, l.addChunk(llm.Chunk{Type: llm.TextDelta, Text: word}))
	}
	return append(seqs, l.addChunk(llm.Chunk{Type: llm.Finish, Reason: &llm.Reason{Kind: finish}}))
}

func (l *Log) addChunk(chunk llm.Chunk) (seq int) {
	return l.Add("assistant/chunk", session.Chunk{Step: l.Step, Chunk: chunk})
}

// Reply logs a streamed message, with a call of the tool read for each id.
func (l *Log) Reply(text string, callIDs ...string) {
	chunks := l.Stream(text, llm.Stop)
	message := llm.NewMessage(llm.Assistant, llm.Source{Kind: llm.FromModel}, llm.Block{Type: llm.Text, Text: text})
	for _, id := range callIDs {
		call := llm.Block{Type: llm.ToolCall, ID: id, Name: "read", Arguments: arguments}
		message.Content = append(message.Content, call)
	}
	reply := session.Reply{Step: l.Step, Message: message, Usage: &llm.Usage{InputTokens: 10, OutputTokens: 2}}
	l.message("assistant/message", reply, message, chunks...)
}

const arguments = `{"file_path":"src\nnotes.txt"}`

// Answer logs a call and its result.
func (l *Log) Answer(id, output string) {
	call := l.Add("tool/call", session.Call{Step: l.Step, CallID: id, Name: "read", Arguments: arguments})
	message := llm.NewToolResult(id, output, false)
	l.message("tool/result", session.Result{Step: l.Step, Message: message}, message, call)
}

// NextStep closes the step and opens another.
func (l *Log) NextStep() {
	l.Add("step/end", l.Step)
	l.Step.Step++
	l.Add("step/start", l.Step)
}

// End closes the step and the turn.
func (l *Log) End() {
	l.Add("step/end", l.Step)
	l.Add("turn/end", session.TurnEnded{Turn: l.Step.Turn, Reason: session.Ending{Kind: session.Completed}})
}

// Later moves the whole log forward in time.
func (l *Log) Later(ms int64) *Log {
	for i := range l.Events {
		l.Events[i].Time += ms
	}
	return l
}

// Turn logs a whole turn of one question and one answer.
func (l *Log) Turn(question, answer string) *Log {
	l.Ask(question)
	l.Reply(answer)
	l.End()
	return l
}

// Compact puts a summary in the place of the history's first n messages.
func (l *Log) Compact(n int, summary string) {
	var hidden []int
	for _, node := range l.history[:n] {
		hidden = append(hidden, node.Seq)
	}
	l.Add("compaction/summary", map[string]any{"summary": []llm.Block{{Type: llm.Text, Text: summary}}})
	message := llm.NewText(llm.Source{Kind: llm.FromPlugin, Plugin: "compact"}, summary)
	l.message("user/message", message, message, hidden...)
	l.Events[len(l.Events)-1].SurfaceOp = &session.SurfaceOp{Replace: true, Start: hidden[0], End: hidden[n-1]}
	last := len(l.history) - 1
	l.history = slices.Concat(l.history[last:], l.history[n:last])
}

// Random returns a valid log of some turns, with retries, tool calls, changes
// of header, compactions, titles and a plugin's events.
func Random(seed uint64, turns int) *Log {
	random, l := rand.New(rand.NewPCG(seed, 0)), new(Log)
	say := func() string {
		var text strings.Builder
		for range 1 + random.IntN(6) {
			text.WriteString([]string{"finish ", "数据库 ", "\"a\"\n", "<b> ", "🙂 ", "plain "}[random.IntN(6)])
		}
		return text.String()
	}
	for range turns {
		settled := len(l.history)
		l.Ask(say())
		for range random.IntN(3) {
			switch random.IntN(6) {
			case 0:
				l.Stream(say(), llm.Errored)
				l.Add("llm/retry-started", l.Step)
			case 1:
				l.Header(strings.Repeat(say(), 100))
			case 2:
				l.Add("acme/note", say())
			case 3:
				l.Add("session/title", map[string]string{"title": say()})
			case 4:
				if settled > 0 {
					l.Compact(settled, say())
					settled = 1
				}
			}
			ids := []string{"a", "b", "c"}[:1+random.IntN(3)]
			l.Reply(say(), ids...)
			for _, id := range ids {
				l.Answer(id, strings.Repeat(say(), 1+random.IntN(80)))
			}
			l.NextStep()
		}
		l.Reply(say())
		l.End()
	}
	return l
}
