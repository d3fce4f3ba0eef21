package sdkcheck

import (
	"testing"

	sdk "github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/responses"
	"github.com/dsh-go/dsh/dshtest/vendortest"
)

func TestOpenAIRequests(t *testing.T) {
	for _, model := range []string{"gpt-5.5", "gpt-4.1"} {
		body := encode(t, responses.Codec{Model: model, Effort: "high", MaxTokens: 100}, vendortest.OpenAI())
		survives[sdk.ResponseNewParams](t, body, `"call_id"`)
	}
}

func TestOpenAIStreams(t *testing.T) {
	for n, reply := range replies() {
		stream := vendortest.OpenAI().Stream(reply, n)
		var accumulator sdk.ResponseAccumulator
		for _, event := range eventsOf[sdk.ResponsesServerEventUnion](t, stream) {
			require.NoError(t, accumulator.AddEvent(event))
		}
		response, err := accumulator.ReconstructedResponse()
		require.NoError(t, err)
		var want []llm.Block
		var secrets []string
		for _, output := range response.Output {
			switch item := output.AsAny().(type) {
			case sdk.ResponseReasoningItem:
				want = append(want, llm.Block{Type: llm.Reasoning, Text: item.Summary[0].Text})
				secrets = append(secrets, item.EncryptedContent)
			case sdk.ResponseOutputMessage:
				want = append(want, llm.Block{Type: llm.Text, Text: accumulator.Snapshot().OutputText()})
				secrets = append(secrets, string(item.Phase))
			case sdk.ResponseFunctionToolCall:
				want = append(want, llm.Block{Type: llm.ToolCall, ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
				secrets = append(secrets, "")
			}
		}
		ours := decode(t, responses.Codec{}, stream)
		agree(t, want, secrets, ours.Blocks())
		usage := response.Usage
		assert.Equal(t, &llm.Usage{
			InputTokens:     int(usage.InputTokens - usage.InputTokensDetails.CachedTokens),
			OutputTokens:    int(usage.OutputTokens),
			CacheReadTokens: int(usage.InputTokensDetails.CachedTokens),
			ReasoningTokens: int(usage.OutputTokensDetails.ReasoningTokens),
		}, ours.Usage)
	}
}
