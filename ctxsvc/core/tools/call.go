package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Call is one use of a tool.
type Call struct {
	ID     string
	Name   string
	Args   json.RawMessage // compact JSON, or the model's text if that is not JSON; never changed
	Agent  *agent.Agent    // nil when no agent is calling
	Parent *Call           // the call that this one is nested in
	Tool   *Tool           // set by the pipeline; nil if the caller sees no such tool
	Meta   any             // a body made by Define sets this to log it with its result
	// Images are set by a body made by Define, to follow its text.
	Images []wire.ImageData
	// ByPerson marks a call that a front end makes, which Code Mode lets through.
	ByPerson bool

	mu          sync.Mutex
	contexts    []*llm.Message
	concludes   bool
	postscripts []func(context.Context) string
}

// NewCall parses a model's arguments, of which none means {}.
func NewCall(caller *agent.Agent, id, name, arguments string) *Call {
	call := &Call{ID: id, Name: name, Agent: caller, Args: json.RawMessage(arguments)}
	if compact, err := jsonx.Compact(call.Args); err == nil {
		call.Args = compact
	} else if len(bytes.TrimSpace(call.Args)) == 0 {
		call.Args = json.RawMessage("{}")
	}
	return call
}

// Defer adds a message that follows the results of the call's step.
func (c *Call) Defer(m *llm.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contexts = append(c.contexts, m)
}

// Postscript has the model told what the function returns, if anything, once every listener has
// reviewed the result. It is for a body whose work those listeners may change.
func (c *Call) Postscript(write func(context.Context) string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.postscripts = append(c.postscripts, write)
}

func (c *Call) addPostscripts(ctx context.Context, result *Result) {
	c.mu.Lock()
	postscripts := c.postscripts
	c.mu.Unlock()
	for _, write := range postscripts {
		c.addPostscript(write(ctx), result)
	}
}

func (c *Call) addPostscript(text string, result *Result) {
	switch {
	case text == "":
	case c.Parent == nil:
		result.Text += "\n\n" + text
	default: // The model does not see the text of a program's calls.
		source := llm.Source{Kind: llm.FromPlugin, Plugin: c.Tool.Owner, Form: "notice"}
		result.Contexts = append(result.Contexts, llm.NewText(source, text))
	}
}

// Conclude ends the caller's turn after this step, if the call succeeds.
func (c *Call) Conclude() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.concludes = true
}

// Result is the outcome of a call.
type Result struct {
	Output
	Err       error
	Contexts  []*llm.Message // messages to follow the step's results
	Concludes bool
}

// Failure is the result for err, worded for the model.
func Failure(err error) Result {
	return Result{Output: Output{Text: "Error: " + err.Error()}, Err: err}
}
