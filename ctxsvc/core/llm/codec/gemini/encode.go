package gemini

import (
	"encoding/json"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
)

// unsigned is what Google documents as the signature of a call that another model made.
const unsigned = "skip_thought_signature_validator"

type options struct {
	Generation struct {
		MaxTokens   int            `json:"maxOutputTokens,omitzero"`
		Temperature *float64       `json:"temperature,omitzero"`
		Stop        []string       `json:"stopSequences,omitempty"`
		Thinking    thinkingConfig `json:"thinkingConfig,omitzero"`
	} `json:"generationConfig"`
	System content   `json:"systemInstruction,omitzero"`
	Tools  []toolSet `json:"tools,omitempty"`
}

type thinkingConfig struct {
	IncludeThoughts bool   `json:"includeThoughts,omitzero"`
	Budget          *int   `json:"thinkingBudget,omitzero"`
	Level           string `json:"thinkingLevel,omitzero"`
}

type toolSet struct {
	Functions []function `json:"functionDeclarations"`
}

type function struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	// The field named parameters takes only a small part of JSON Schema.
	Schema json.RawMessage `json:"parametersJsonSchema"`
}

// Encode implements transport.Codec.
func (c Codec) Encode(request *llm.Request) [][]byte {
	var o options
	o.Generation.MaxTokens = c.MaxTokens
	o.Generation.Temperature = request.Config.Temperature
	o.Generation.Stop = request.Config.Stop
	o.Generation.Thinking = c.thinking()
	if request.System != "" {
		o.System.Parts = []part{{Text: &request.System}}
	}
	var functions []function
	for _, t := range request.Tools {
		functions = append(functions, function{t.Name, t.Description, turns.ObjectSchema(t.Parameters)})
	}
	if len(functions) > 0 {
		o.Tools = []toolSet{{functions}}
	}
	conversation := turns.Of(request, turns.Replay{Format: format})
	return turns.Body(c, conversation, o, "contents", 1, func(n int) []content {
		turn := conversation.Turn(n)
		if turn.Role == llm.Assistant {
			return []content{c.encodeReply(turn.Blocks)}
		}
		return []content{c.encodeUser(request, turn.Blocks)}
	})
}

func (c Codec) thinking() thinkingConfig {
	t := thinkingConfig{IncludeThoughts: c.Effort != "off"}
	hasBudget := strings.HasPrefix(c.name(), "gemini-2.5")
	switch {
	case c.isBeforeGemini3() && !hasBudget:
		return thinkingConfig{}
	case c.Effort == "":
	case hasBudget && c.Effort == "off" && strings.Contains(c.Model, "-pro"):
		t.Budget = new(128) // This is the least that it takes.
	case hasBudget:
		t.Budget = new(map[string]int{"off": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24576}[c.Effort])
	case c.Effort == "off":
		t.Level = "LOW" // These models cannot stop thinking, and this is the lowest level that all have.
	default:
		t.Level = strings.ToUpper(c.Effort)
	}
	return t
}

func (c Codec) encodeReply(blocks []llm.Block) content {
	reply := content{Role: "model"}
	mustSign := !c.isBeforeGemini3() // The server checks the first call of a step.
	for _, b := range blocks {
		p := part{Signature: turns.Opaque[string](b)}
		if b.Type == llm.ToolCall {
			p.Call = &functionCall{b.ID, b.Name, []byte(b.Arguments)}
			if mustSign && p.Signature == "" {
				p.Signature = unsigned
			}
			mustSign = false
		} else {
			p.Text, p.Thought = &b.Text, b.Type == llm.Reasoning
		}
		reply.Parts = append(reply.Parts, p)
	}
	return reply
}

func (c Codec) encodeUser(request *llm.Request, blocks []llm.Block) content {
	var responses, rest []part
	for _, b := range blocks {
		text, loaded := turns.Content(request, b)
		var images []part
		for _, image := range loaded {
			images = append(images, part{Image: &blob{image.MediaType, image.Data}})
		}
		if b.Type == llm.ToolResult {
			response := &functionResponse{ID: b.ToolCallID, Name: b.Name, Response: map[string]string{"output": text}}
			if b.IsError {
				response.Response = map[string]string{"error": text}
			}
			if !c.isBeforeGemini3() {
				response.Parts, images = images, nil
			}
			responses = append(responses, part{Response: response})
		} else if text != "" {
			rest = append(rest, part{Text: &text})
		}
		rest = append(rest, images...)
	}
	return content{Role: "user", Parts: append(responses, rest...)}
}
