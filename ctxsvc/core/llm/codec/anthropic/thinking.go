package anthropic

import (
	"regexp"
	"strconv"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
)

const (
	off       = "off"
	minBudget = 1024
)

// generation says how a model is asked to think. Each refuses the ways of some others.
type generation int

const (
	unknown  generation = iota // The name has no version, as behind a gateway.
	budgeted                   // Up to Claude 4.5, thinking has a budget of tokens.
	adaptive                   // From 4.6, the model decides how long to think.
	bound                      // From 5, it thinks by default, and its thinking may be bound to all that came before.
)

func generationOf(model string) generation {
	version := regexp.MustCompile(`claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)\b)?`).FindStringSubmatch(model)
	if version == nil {
		return unknown
	}
	major, _ := strconv.Atoi(version[1]) // These are digits.
	switch {
	case major >= 5:
		return bound
	case major == 4 && version[2] >= "6":
		return adaptive
	}
	return budgeted
}

type thinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitzero"`
	Display string `json:"display,omitzero"`
	Binding struct {
		OnMismatch string `json:"prefix_mismatch_behavior"`
	} `json:"block_binding,omitzero"`
}

// thinking returns how the model is to think, and with what effort. Either may be zero.
func (c Codec) thinking(conversation turns.Conversation) (t thinking, effort string) {
	adaptively := thinking{Type: "adaptive", Display: "summarized"}
	switch g := generationOf(c.Model); {
	case g == bound:
		// Compaction or a change of tools would otherwise have every later request refused.
		adaptively.Binding.OnMismatch = "drop_block"
		if c.Effort == off {
			return adaptively, "low" // Many of these models cannot stop thinking.
		}
	case c.Effort == off, c.Effort == "" && g != adaptive:
		return thinking{}, ""
	case g == budgeted:
		return c.withBudget(conversation), ""
	}
	return adaptively, c.Effort
}

func (c Codec) withBudget(conversation turns.Conversation) thinking {
	budgets := map[string]int{"low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768, "max": 49152}
	budget := min(budgets[c.Effort], c.MaxTokens/4*3) // The answer needs room too.
	if budget < minBudget || isInLoopWithoutThinking(conversation) {
		return thinking{}
	}
	return thinking{Type: "enabled", Budget: budget}
}

// isInLoopWithoutThinking reports whether a tool loop is under way that began with no signed
// thinking, as one of another provider does. A budget is refused until such a loop ends.
func isInLoopWithoutThinking(conversation turns.Conversation) bool {
	without := false
	for n := conversation.Len() - 1; n > 0; n -= 2 {
		if conversation.Turn(n).Blocks[0].Type != llm.ToolResult {
			break
		}
		without = conversation.Turn(n - 1).Blocks[0].Type != llm.Reasoning
	}
	return without
}
