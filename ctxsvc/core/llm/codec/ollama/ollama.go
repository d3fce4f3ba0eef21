// Package ollama is the codec of Ollama's own API, /api/chat.
//
// Ollama has the chat-completions protocol too, but there a request can neither set
// the context length, which may be as low as 4096, nor stop the server from silently
// dropping the messages that do not fit.
package ollama

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

// Codec is a [transport.Codec].
type Codec struct {
	Bodies        *chat.Bodies
	Effort        string // It is sent as think, and [chat.NoEffort] as false.
	OmitReasoning bool   // Earlier reasoning is not sent back.
	ContextWindow int    // Zero leaves the context length to the server.
}

// Address implements [transport.Codec]. The base URL may be that of Ollama's other API.
func (Codec) Address(post *http.Request, _ *llm.Request, key string) {
	base := strings.TrimRight(post.URL.Path, "/")
	post.URL.Path = strings.TrimSuffix(base, "/v1") + "/api/chat"
	post.Header.Set("Accept", "application/x-ndjson")
	transport.SetBearer(post, key)
}

// Degrade implements [transport.Degrader] for a context that the server has no memory for.
func (c Codec) Degrade(failure *llm.Failure) (next transport.Codec, warning string) {
	noMemory := strings.Contains(failure.Message, "memory") || strings.Contains(failure.Message, "allocate")
	if c.ContextWindow == 0 || failure.Status != http.StatusInternalServerError || !noMemory {
		return nil, ""
	}
	warning = fmt.Sprintf("Ollama has no memory for a context of %d tokens, so it runs with its own length: "+
		"set the provider's defaultContextWindow to what fits", c.ContextWindow)
	c.ContextWindow = 0
	return c, warning
}

// Advise implements [transport.Adviser] for a gateway that does not pass this API on.
func (Codec) Advise(failure *llm.Failure) string {
	closed := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed}
	unknownModel := strings.HasPrefix(failure.Message, "model ") // Ollama answers 404 to this too.
	if slices.Contains(closed, failure.Status) && !unknownModel || failure.Code == llm.MalformedResponse {
		return "if this address serves only /v1, give the provider `protocol: openai`"
	}
	return ""
}
