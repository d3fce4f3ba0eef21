package sdkcheck

import (
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/anthropic"
	"github.com/dsh-go/dsh/dshtest/vendortest"
)

func TestAnthropicRequests(t *testing.T) {
	body := func(model string) []byte {
		return encode(t, anthropic.Codec{Model: model, Effort: "high", MaxTokens: 32000}, vendortest.Anthropic())
	}
	survives[sdk.MessageNewParams](t, body("claude-haiku-4-5"), `"tool_use_id"`)
	survives[sdk.MessageNewParams](t, body("claude-opus-4-8"), `"signature"`)
	survives[sdk.BetaMessageNewParams](t, body("claude-opus-5-5"), `"block_binding"`)
}

func TestAnthropicStreams(t *testing.T) {
	for n, reply := range replies() {
		stream := vendortest.Anthropic().Stream(reply, n)
		var message sdk.Message
		for _, event := range eventsOf[sdk.MessageStreamEventUnion](t, stream) {
			require.NoError(t, message.Accumulate(event))
		}
		var want []llm.Block
		var secrets []string
		kinds := map[string]llm.BlockType{
			"text": llm.Text, "thinking": llm.Reasoning, "redacted_thinking": llm.Reasoning, "tool_use": llm.ToolCall,
		}
		for _, b := range message.Content {
			want = append(want, llm.Block{
				Type: kinds[b.Type], Text: b.Text + b.Thinking, ID: b.ID, Name: b.Name, Arguments: string(b.Input),
			})
			secrets = append(secrets, b.Signature+b.Data)
		}
		ours := decode(t, anthropic.Codec{}, stream)
		agree(t, want, secrets, ours.Blocks())
		assert.Equal(t, &llm.Usage{
			InputTokens:      int(message.Usage.InputTokens),
			OutputTokens:     int(message.Usage.OutputTokens),
			CacheReadTokens:  int(message.Usage.CacheReadInputTokens),
			CacheWriteTokens: int(message.Usage.CacheCreationInputTokens),
			ReasoningTokens:  int(message.Usage.OutputTokensDetails.ThinkingTokens),
		}, ours.Usage)
	}
}
