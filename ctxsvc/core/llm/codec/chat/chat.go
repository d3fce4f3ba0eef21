// Package chat is the codec of the streaming chat-completions protocol, which DeepSeek,
// llama.cpp, vLLM and many other servers speak.
package chat

import (
	"net/http"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

// Codec is a [transport.Codec]. Its fields say how one server's version of the protocol differs.
type Codec struct {
	Bodies   *Bodies
	Thinking string // If set, it is sent as thinking.type.
	Effort   string // If set, it is sent as reasoning_effort.
	Replay   Replay
	// SharedIndexes lets a new id and name start a new call at an index that is in
	// use, because some servers give all their calls index 0, or none.
	SharedIndexes bool
	Habits

	provider, model string // Encode sets these, because the history's encoding depends on them.
}

// Replay is how earlier assistant messages are sent back.
type Replay string

// The ways to replay. The last four are for servers that parse the arguments of
// earlier calls and would refuse a whole conversation over one that is broken, so
// there such arguments are sent as {}.
const (
	Verbatim           Replay = "verbatim"
	VerbatimThinking   Replay = "verbatim-thinking" // All tool calls have reasoning_content, even if it is empty.
	AsItCame           Replay = "auto"
	AsReasoningContent Replay = "reasoning_content"
	AsReasoning        Replay = "reasoning"
	WithoutReasoning   Replay = "none"
)

func (r Replay) isVerbatim() bool { return r == Verbatim || r == VerbatimThinking }

// NoEffort is the [Codec.Effort] that turns reasoning off.
const NoEffort = "none"

// Address implements [transport.Codec].
func (Codec) Address(post *http.Request, _ *llm.Request, key string) {
	post.URL.Path = strings.TrimRight(post.URL.Path, "/") + "/chat/completions"
	post.Header.Set("Accept", "text/event-stream")
	transport.SetBearer(post, key)
}
