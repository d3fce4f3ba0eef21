package vendortest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Gemini is the Gemini API. It gives calls no ids, and signs the first call or else the end of the text.
func Gemini() Vendor {
	return Vendor{
		Name: "gemini", Model: "gemini-3.5-flash", KeyEnv: "GEMINI_API_KEY", BaseURLEnv: "GOOGLE_GEMINI_BASE_URL",
		Stream: streamContent, check: checkContents,
	}
}

func streamContent(reply Reply, _ int) string {
	var e events
	candidates := func(reason string, parts ...object) []object {
		return []object{{"content": object{"role": "model", "parts": parts}, "finishReason": reason}}
	}
	for i, text := range append(halves(reply.Reasoning), halves(reply.Text)...) {
		if text != "" {
			e.add("", object{"candidates": candidates("", object{"text": text, "thought": i < 2})})
		}
	}
	var last []object
	for _, call := range reply.Calls {
		last = append(last, object{"functionCall": object{"name": call.Tool, "args": json.RawMessage(call.Args)}})
	}
	last = append(last, object{"text": ""})
	last[0]["thoughtSignature"] = Sign("gemini", reply.Reasoning)
	e.add("", object{"candidates": candidates("STOP", last...), "usageMetadata": object{
		"promptTokenCount": InputTokens + CachedTokens, "cachedContentTokenCount": CachedTokens,
		"candidatesTokenCount": OutputTokens - ReasoningTokens, "thoughtsTokenCount": ReasoningTokens,
	}})
	return e.String()
}

type contentsRequest struct {
	GenerationConfig struct{ ThinkingConfig object }
	Tools            []struct {
		FunctionDeclarations []struct{ ParametersJSONSchema object }
	}
	Contents []struct {
		Role  string
		Parts []contentPart
	}
}

type contentPart struct {
	Text             *string
	ThoughtSignature string
	FunctionCall     *struct {
		Name string
		Args object
	}
	FunctionResponse *struct {
		Name  string
		Parts []any
	}
}

func checkContents(r *http.Request, body []byte) error {
	var q contentsRequest
	if err := json.Unmarshal(body, &q); err != nil {
		return err
	}
	model, isModel := strings.CutPrefix(r.URL.RequestURI(), "/v1beta/models/")
	isOld := strings.HasPrefix(model, "gemini-2")
	switch {
	case !isModel || !strings.HasSuffix(model, ":streamGenerateContent?alt=sse"),
		r.Header.Get("X-Goog-Api-Key") != Key:
		return fmt.Errorf("wrong key, or wrong path %s", r.URL)
	case isOld && q.GenerationConfig.ThinkingConfig["thinkingLevel"] != nil:
		return errors.New("this model has no thinking levels")
	case len(q.Contents)%2 == 0:
		return errors.New("the last turn must be the user's")
	}
	for _, tool := range q.Tools {
		for _, function := range tool.FunctionDeclarations {
			if err := checkSchema(function.ParametersJSONSchema); err != nil {
				return err
			}
		}
	}
	return q.checkTurns(isOld)
}

func (q contentsRequest) checkTurns(isOld bool) error {
	var asked []string
	for i, turn := range q.Contents {
		if turn.Role != []string{"user", "model"}[i%2] || len(turn.Parts) == 0 {
			return fmt.Errorf("turn %d is empty or out of order", i)
		}
		var calls, answers []string
		for _, p := range turn.Parts {
			if err := p.check(isOld, len(calls) == 0); err != nil {
				return fmt.Errorf("turn %d: %w", i, err)
			}
			if p.FunctionCall != nil {
				calls = append(calls, p.FunctionCall.Name)
			} else if p.FunctionResponse != nil {
				answers = append(answers, p.FunctionResponse.Name)
			}
		}
		if !slices.Equal(asked, answers) {
			return fmt.Errorf("turn %d answers %v after the calls %v", i, answers, asked)
		}
		asked = calls
	}
	return nil
}

func (p contentPart) check(isOld, beforeCalls bool) error {
	signature := p.ThoughtSignature
	switch {
	case signature != "" && signature != "skip_thought_signature_validator" && !isSignedBy("gemini", signature):
		return errors.New("corrupted thought signature")
	case p.FunctionCall != nil && beforeCalls && signature == "" && !isOld:
		return errors.New("a function call is missing a thought signature")
	case p.Text != nil && *p.Text == "" && signature == "":
		return errors.New("a text is empty")
	case p.FunctionResponse != nil && p.FunctionResponse.Parts != nil && isOld:
		return errors.New("this model takes no images in a function response")
	}
	return nil
}
