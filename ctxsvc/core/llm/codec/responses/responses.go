// Package responses is the codec of OpenAI's Responses API. The server stores nothing, so each
// request has the whole conversation, with the model's reasoning in encrypted form.
package responses

import (
	"net/http"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

// format names the opaque data of a block, which is a [kept].
const format = "openai-responses"

// kept is what goes back with reasoning, or for Phase with text.
type kept struct {
	ID        string `json:"id,omitzero"`
	Summary   []part `json:"summary,omitempty"`
	Encrypted string `json:"encrypted,omitzero"`
	Phase     string `json:"phase,omitzero"`
}

// Codec is a [transport.Codec].
type Codec struct {
	Model     string
	Effort    string // It is one of [Efforts], or "" for the model's default.
	MaxTokens int    // It is 0 for the model's own limit.

	withoutSummaries bool
}

// Efforts lists the reasoning efforts. Not every model has all of them.
func Efforts() []string { return []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"} }

// Address implements [transport.Codec].
func (Codec) Address(post *http.Request, _ *llm.Request, key string) {
	post.URL.Path = strings.TrimRight(post.URL.Path, "/") + "/responses"
	post.Header.Set("Accept", "text/event-stream")
	transport.SetBearer(post, key)
}

// Degrade implements [transport.Degrader]. Only the server knows whether an account may see summaries.
func (c Codec) Degrade(failure *llm.Failure) (next transport.Codec, warning string) {
	if c.withoutSummaries || !strings.Contains(failure.Message, "verified to generate reasoning summaries") {
		return nil, ""
	}
	c.withoutSummaries = true
	return c, "the model's reasoning is not shown, because OpenAI has not verified your organization"
}

// reasons is false for the older models, which refuse whatever has to do with reasoning.
func (c Codec) reasons() bool {
	name := strings.TrimPrefix(c.Model, "ft:")
	isOld := strings.HasPrefix(name, "gpt-3") || strings.HasPrefix(name, "gpt-4")
	return !isOld && !strings.HasPrefix(name, "chat") && !strings.Contains(name, "-chat")
}
