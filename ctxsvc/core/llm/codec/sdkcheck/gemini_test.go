package sdkcheck

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genai"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/gemini"
	"github.com/dsh-go/dsh/dshtest/vendortest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func TestGeminiRequests(t *testing.T) {
	for _, model := range []string{"gemini-3.5-flash", "gemini-2.5-pro"} {
		body := encode(t, gemini.Codec{Model: model, Effort: "high", MaxTokens: 100}, vendortest.Gemini())
		// The API reads both alphabets of base64, and Go only one.
		body = bytes.ReplaceAll(body, []byte("skip_thought_signature_validator"), []byte("skip"))
		var request struct { // The SDK has types for the members only.
			Contents []*genai.Content       `json:"contents"`
			System   *genai.Content         `json:"systemInstruction"`
			Tools    []*genai.Tool          `json:"tools"`
			Config   genai.GenerationConfig `json:"generationConfig"`
		}
		require.NoError(t, jsonx.Strict(body, &request))
		spoiled := bytes.ReplaceAll(body, []byte(`"response"`), []byte(`"stranger"`))
		require.Error(t, jsonx.Strict(spoiled, &request))
	}
}

// The SDK makes the request here, which also checks what the stand-in expects of one.
func TestGeminiStreams(t *testing.T) {
	vendor := vendortest.Gemini()
	for _, reply := range replies() {
		server := vendor.Start(t, reply)
		client, err := genai.NewClient(t.Context(), &genai.ClientConfig{
			APIKey:      vendortest.Key,
			Backend:     genai.BackendGeminiAPI,
			HTTPOptions: genai.HTTPOptions{BaseURL: server.URL, APIVersion: "v1beta"},
		})
		require.NoError(t, err)
		var parts []*genai.Part
		var usage *genai.GenerateContentResponseUsageMetadata
		for response, err := range client.Models.GenerateContentStream(t.Context(), vendor.Model, genai.Text("hi"), nil) {
			require.NoError(t, err)
			parts, usage = append(parts, response.Candidates[0].Content.Parts...), response.UsageMetadata
		}
		ours := decode(t, gemini.Codec{}, vendor.Stream(reply, 0))
		want, secrets := joinParts(t, parts)
		agree(t, want, secrets, ours.Blocks())
		assert.Equal(t, &llm.Usage{
			InputTokens:     int(usage.PromptTokenCount - usage.CachedContentTokenCount),
			OutputTokens:    int(usage.CandidatesTokenCount + usage.ThoughtsTokenCount),
			CacheReadTokens: int(usage.CachedContentTokenCount),
			ReasoningTokens: int(usage.ThoughtsTokenCount),
		}, ours.Usage)
	}
}

// joinParts stands in for an accumulator, which this SDK lacks.
func joinParts(t *testing.T, parts []*genai.Part) (blocks []llm.Block, secrets []string) {
	for _, part := range parts {
		block := llm.Block{Type: llm.Text, Text: part.Text}
		if part.Thought {
			block.Type = llm.Reasoning
		} else if call := part.FunctionCall; call != nil {
			arguments, err := json.Marshal(call.Args)
			require.NoError(t, err)
			block = llm.Block{Type: llm.ToolCall, Name: call.Name, Arguments: string(arguments)}
		}
		signature := base64.StdEncoding.EncodeToString(part.ThoughtSignature)
		last := len(blocks) - 1
		if last >= 0 && block.Type != llm.ToolCall && (block.Text == "" || block.Type == blocks[last].Type) {
			blocks[last].Text += block.Text
			secrets[last] = cmp.Or(signature, secrets[last])
		} else {
			blocks, secrets = append(blocks, block), append(secrets, signature)
		}
	}
	return blocks, secrets
}
