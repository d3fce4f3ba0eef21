package chat

import (
	"cmp"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

func (c Codec) assistant(m *llm.Message) message {
	text := m.Text()
	calls := Calls(m, c.arguments)
	if !c.Replay.isVerbatim() && text == "" && len(calls) == 0 {
		text = "(no reply)" // Strict servers refuse an empty message.
	}
	encoded := message{Role: "assistant", Content: text, ToolCalls: calls}
	var kept echo
	for _, block := range m.Content {
		switch block.Type {
		case llm.ToolCall:
			calls[0].ID, calls[0].Extra = c.callID(block.ID), echoOf(block).Extra
			calls = calls[1:]
		case llm.Reasoning:
			kept = echoOf(block)
		}
	}
	encoded.Extra = kept.Extra
	// A router passes these to whichever vendor has the model, and only their own can read them.
	if m.Source.Model == c.model && c.Replay != WithoutReasoning {
		encoded.Details = kept.Details
	}

	reasoning := llm.Join(m.Content, llm.Reasoning)
	switch field := c.reasoningField(m, kept); {
	case c.ReasoningRequired && len(encoded.ToolCalls) > 0:
		encoded.ReasoningContent = new(cmp.Or(reasoning, " ")) // An empty one counts as missing.
	case field == VerbatimThinking && len(encoded.ToolCalls) > 0:
		encoded.ReasoningContent = &reasoning
	case field == WithoutReasoning || reasoning == "":
	case field == AsReasoning:
		encoded.Reasoning = reasoning
	case field == asThinkingPart:
		thinking := part{Type: "thinking", Thinking: partsOf(reasoning), Signature: kept.Signature}
		encoded.Content = slices.Insert(partsOf(text), 0, thinking)
	default:
		encoded.ReasoningContent = &reasoning
	}
	return encoded
}

func (c Codec) reasoningField(m *llm.Message, kept echo) Replay {
	switch {
	case c.Replay != AsItCame:
		return c.Replay
	case m.Source.Provider != c.provider: // Nothing says that this server has a field for it.
		return WithoutReasoning
	}
	return cmp.Or(kept.Field, AsReasoningContent)
}

func (c Codec) arguments(written string) any {
	if c.Replay.isVerbatim() {
		return written
	}
	return ObjectOrEmpty(written)
}
