package remote

import (
	"context"
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const runTool method[toolCall, toolOutput] = "tools.run"

type toolCall struct {
	ID, Name string
	Args     []byte
	Nested   bool
}

type toolOutput struct {
	Value    []byte
	Text     string
	Observed []observation
}

// observation is an [fs.Observation] of a read.
type observation struct {
	Target  fs.Target
	Version fs.Version
	Text    string
	Whole   bool
}

// RunTool implements [world.ToolRunner].
func (p policies) RunTool(ctx context.Context, call *tools.Call) (tools.Output, error) {
	out, err := runTool.call(ctx, p.machine, call.Agent, toolCall{call.ID, call.Name, call.Args, call.Parent != nil})
	for _, o := range out.Observed {
		seen := fs.Observation{Access: fs.Access{Agent: call.Agent, Target: o.Target}, Version: o.Version}
		if o.Whole {
			seen.Text = &o.Text
		}
		fs.Observed.Notify(call.Agent.Context(), seen)
	}
	return tools.Output{Value: json.RawMessage(out.Value), Text: out.Text}, err
}

// serveTools runs only the body. The call has been through the pipeline at the other end.
func serveTools(s *server) {
	runTool.serve(s, func(r *request, in toolCall) (toolOutput, error) {
		registry, _ := tools.Key.Get(s.c)
		call := &tools.Call{ID: in.ID, Name: in.Name, Args: in.Args, Agent: r.agent, Tool: registry.Get(r.agent, in.Name)}
		if call.Tool == nil {
			return toolOutput{}, tools.UnknownTool.Errorf("%s was not enabled when the connection was made", in.Name)
		}
		if in.Nested {
			call.Parent = new(tools.Call)
		}
		result, err := call.Tool.Execute(r, call)
		out := toolOutput{Text: result.Text, Observed: s.agents.takeObserved(r.agent)}
		if err == nil {
			out.Value, err = jsonx.Marshal(result.Value)
		}
		return out, err
	})
}

func (s *standIns) observe(o fs.Observation) error {
	seen := observation{Target: o.Target, Version: o.Version, Whole: o.Text != nil}
	if seen.Whole {
		seen.Text = *o.Text
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observed[o.Agent] = append(s.observed[o.Agent], seen)
	return nil
}

func (s *standIns) takeObserved(a *agent.Agent) []observation {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.observed, a)
	return s.observed[a]
}
