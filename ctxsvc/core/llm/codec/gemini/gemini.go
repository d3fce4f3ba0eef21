// Package gemini is the codec of the Gemini API's streamGenerateContent.
package gemini

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// format names the opaque data of a block, which is its thought signature as a string.
const format = "gemini"

// Codec is a transport.Codec.
type Codec struct {
	Model     string
	Effort    string // It is one of [Efforts], or "" for the model's default.
	MaxTokens int    // It is 0 for the model's own limit.
}

// Efforts lists the reasoning efforts. Not every model has all of them.
func Efforts() []string { return []string{"off", "minimal", "low", "medium", "high"} }

// Address implements transport.Codec. The base URL has no version by custom, but people add one.
func (c Codec) Address(post *http.Request, _ *llm.Request, key string) {
	base := strings.TrimRight(post.URL.Path, "/")
	if !strings.HasPrefix(path.Base(base), "v1") {
		base += "/v1beta" // Previews and aliases such as gemini-pro-latest are not in v1.
	}
	post.URL.Path = base + "/models/" + c.name() + ":streamGenerateContent"
	query := post.URL.Query()
	query.Set("alt", "sse")
	post.URL.RawQuery = query.Encode()
	if key != "" {
		post.Header.Set("X-Goog-Api-Key", key)
	}
}

// name is the model's name without the prefix that Google's own lists give it.
func (c Codec) name() string { return strings.TrimPrefix(c.Model, "models/") }

// isBeforeGemini3 is true of the models that have no thinking levels and take no images in a result.
func (c Codec) isBeforeGemini3() bool {
	name := c.name()
	return strings.HasPrefix(name, "gemini-1.") || strings.HasPrefix(name, "gemini-2.") ||
		strings.HasPrefix(name, "gemma")
}

// content is one turn, in a request or a reply.
type content struct {
	Role  string `json:"role,omitzero"`
	Parts []part `json:"parts"`
}

type part struct {
	Text      *string           `json:"text,omitzero"`
	Thought   bool              `json:"thought,omitzero"`
	Image     *blob             `json:"inlineData,omitzero"`
	Call      *functionCall     `json:"functionCall,omitzero"`
	Response  *functionResponse `json:"functionResponse,omitzero"`
	Signature string            `json:"thoughtSignature,omitzero"`
}

type blob struct {
	MediaType string `json:"mimeType"`
	Data      []byte `json:"data"`
}

type functionCall struct {
	ID   string          `json:"id,omitzero"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

type functionResponse struct {
	ID       string            `json:"id,omitzero"`
	Name     string            `json:"name"`
	Response map[string]string `json:"response"`
	Parts    []part            `json:"parts,omitempty"`
}
