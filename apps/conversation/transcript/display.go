package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

// eventDisplay returns how an event says that it shows. Most events do not show.
func eventDisplay(e session.Event) wire.Display {
	if !bytes.Contains(e.Data, []byte(`"display"`)) { // This spares most events a decoding.
		return undeclaredEvent(e)
	}
	data, err := jsonx.Decode[struct {
		Display wire.Display `json:"display"`
	}](e.Data)
	if err != nil || data.Display.Kind == "" {
		return undeclaredEvent(e)
	}
	return data.Display
}

// eventItem returns the item that an event declares. A run is no item: see [Activity].
func eventItem(e session.Event) (Item, bool) {
	switch display := eventDisplay(e); display.Kind {
	case "", wire.ShowRun, wire.ShowLoop:
		return Item{}, false
	case wire.ShowWait:
		code := fault.Code(display.Code)
		return Item{Kind: Retry, Text: plain(display.Subject), Code: code, DelayMs: display.DelayMs}, true
	default:
		plugin, _, _ := strings.Cut(e.Type, "/")
		return Item{Kind: Notice, Name: plugin, Text: display.Subject, Display: oneLine(display)}, true
	}
}

// contextItem returns the item of a message that no person wrote.
func contextItem(message *llm.Message) Item {
	source := message.Source
	display := undeclaredMessage(source)
	if source.Display != nil {
		display = *source.Display
	}
	sender := cmp.Or(source.Plugin, source.Kind)
	item := Item{Kind: Context, Name: sender, Text: message.Text()}
	if id, rest, ok := strings.Cut(display.Subject, " [status: "); ok && display.Kind == wire.ShowJob {
		status, label, _ := strings.Cut(rest, "]: ")
		display.Subject = id + ": " + label
		item.Code, item.Params = jobFailure(status)
		item.Failed = item.Code != ""
	}
	if source.Kind == "subagent-settled" {
		item.Code = childFailure(source.Extra["stopReason"], display.Subject)
		item.Failed = item.Code != ""
	}
	item.Display = oneLine(display)
	return item
}

func childFailure(declared json.RawMessage, subject string) fault.Code {
	stopReason, err := jsonx.Decode[string](declared)
	if err != nil { // An older log has it after the child's id.
		_, stopReason, _ = strings.Cut(subject, " ")
	}
	switch stopReason {
	case "completed", "":
		return ""
	case "aborted":
		return tools.Aborted
	}
	return fault.Unknown
}

func oneLine(display wire.Display) wire.Display {
	display.Subject = text.Line(display.Subject, maxSubjectChars)
	return display
}

// RetryOf returns the item of an event that announces a wait.
func RetryOf(e session.Event) (Item, bool) {
	item, ok := eventItem(e)
	return item, ok && item.Kind == Retry
}

// Headline tells of an item in one line. It is empty for the conversation itself,
// and for context that did not ask to show.
func (item Item) Headline() string {
	switch {
	case item.Kind == Tool:
		return strings.TrimSpace(item.Name + " " + item.Call.Subject)
	case item.Kind == Retry:
		delay := llm.Milliseconds(item.DelayMs).Round(100 * time.Millisecond)
		return fmt.Sprintf("trying again in %v after %s: %s", delay, string(item.Code), item.Text)
	case item.Display.Kind == "":
		return ""
	case item.Display.Kind == wire.ShowJob && item.Kind == Context:
		return "background job " + item.Display.Subject + " (" + item.jobEnding() + ")"
	}
	if label, ok := contextLabels[item.Display.Kind]; ok && item.Kind == Context {
		return label + " " + item.Display.Subject
	}
	return item.Name + ": " + item.Display.Subject
}

var contextLabels = map[wire.DisplayKind]string{
	wire.ShowRound: "goal round",
	wire.ShowChild: "subagent",
}
