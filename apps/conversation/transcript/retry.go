package transcript

import (
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// RetryOf returns the item of an event that announces a wait for a failing provider.
func RetryOf(e session.Event) (Item, bool) {
	if e.Type != "llm/retry" && e.Type != "llm/paused" {
		return Item{}, false
	}
	wait, err := jsonx.Decode[struct {
		DelayMs float64     `json:"delayMs"`
		Failure llm.Failure `json:"failure"`
	}](e.Data)
	return Item{Kind: Retry, Text: wait.Failure.Message, Code: wait.Failure.Code, DelayMs: wait.DelayMs}, err == nil
}

// Waiting puts a [Retry] item into words.
func (item Item) Waiting() string {
	delay := llm.Milliseconds(item.DelayMs).Round(100 * time.Millisecond)
	return fmt.Sprintf("trying again in %v after %s: %s", delay, string(item.Code), item.Text)
}
