package chat

// Dialect is how one server's version of the protocol differs, for one request.
type Dialect struct {
	Thinking string // sent as thinking.type, if set
	Effort   string // sent as reasoning_effort, if set
	Replay   Replay
	// SharedIndexes lets a new id and name start a new call at an index that is in
	// use, because some servers give all their calls index 0, or none.
	SharedIndexes bool

	// Ollama chooses Ollama's own API, which is told the ContextWindow to run with.
	Ollama        bool
	Guessed       bool // the config does not say that the server has that API
	ContextWindow int
}

// Replay is how earlier assistant messages are sent back.
type Replay string

// The ways to replay. The last three are for servers that parse the arguments of
// earlier calls and would refuse a whole conversation over one that is broken, so
// there such arguments are sent as {}.
const (
	Verbatim           Replay = "verbatim"
	VerbatimThinking   Replay = "verbatim-thinking" // reasoning_content beside all tool calls, even if empty
	AsReasoningContent Replay = "reasoning_content"
	AsReasoning        Replay = "reasoning"
	WithoutReasoning   Replay = "none"
)

// NoEffort is the [Dialect.Effort] that turns reasoning off.
const NoEffort = "none"
