package engine_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/engine"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	script.ServeIfWorker()
	os.Exit(m.Run())
}

// rig is an engine whose children do what the first word of their prompt says.
type rig struct {
	testing.TB
	tree   *dshtest.Tree
	engine workflow.Engine
	parent *agent.Agent
	gate   chan struct{} // closing it lets "gated" and "deaf" children finish

	mu         sync.Mutex
	requests   []subagent.Request
	failing    []string // "say" children with these words fail
	live, peak int
}

func newRig(t testing.TB, config string) *rig {
	r := &rig{TB: t, gate: make(chan struct{})}
	provider := plugin.Simple("scripted", func(c *cordis.Context) error {
		return subagent.Key.Use(c).Register(c, subagent.Provider{SubagentProvider: wire.SubagentProvider{Name: "scripted", OutputSchema: true}, Start: r.start})
	}, subagent.Key)
	r.tree = dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{engine.Plugin(), fslocal.Plugin(), provider},
		Patch:   "- id: workflow-worker-thread\n  config: { provider: scripted, " + config + " }\n",
	})
	r.engine, r.parent = dshtest.Service(r.tree, workflow.Key), r.tree.Agent()
	return r
}

func (r *rig) start(ctx context.Context, _ *agent.Agent, request subagent.Request) (*subagent.Run, error) {
	verb, rest, _ := strings.Cut(request.Prompt, " ")
	if verb == "refuse" {
		return nil, errors.New("no room")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, request)
	if slices.Contains(r.failing, rest) {
		verb = "fail"
	}
	r.live++
	r.peak = max(r.peak, r.live)
	wait := func() (subagent.Result, error) {
		switch verb {
		case "fail":
			return subagent.Result{StopReason: subagent.Errored, Cause: &fault.Error{Code: fault.Code(rest), Message: "failed"}}, nil
		case "break":
			return subagent.Result{}, errors.New("wire cut")
		case "panic":
			panic("provider bug")
		case "value":
			return subagent.Result{StopReason: subagent.Completed, Structured: []byte(rest)}, nil
		case "deaf":
			<-r.gate
		case "gated":
			select {
			case <-r.gate:
			case <-ctx.Done():
				return subagent.Result{StopReason: subagent.Aborted}, nil
			}
		}
		return subagent.Result{StopReason: subagent.Completed, Output: rest}, nil
	}
	dispose := func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.live--
		return nil
	}
	return &subagent.Run{ID: fmt.Sprint("child-", len(r.requests)), Wait: wait, Dispose: dispose}, nil
}

func (r *rig) request(source string) workflow.Request {
	return workflow.Request{Parent: r.parent, WorkflowRequest: wire.WorkflowRequest{Meta: []byte(`{"name":"w","description":"d"}`), Script: source}}
}

func (r *rig) run(source string) (wire.WorkflowResult, []string) {
	return r.watch(r.Context(), source, func(string) {})
}

// watch runs a script and shows each event, as a line, to react.
func (r *rig) watch(ctx context.Context, source string, react func(line string)) (result wire.WorkflowResult, lines []string) {
	request := r.request(source)
	request.Observe = func(e workflow.Event) {
		line := strings.Join(strings.Fields(fmt.Sprintln(e.Kind, e.Label, e.Phase, e.Message, e.Outcome, e.StopReason)), " ")
		lines = append(lines, line)
		react(line)
	}
	result, err := r.engine.Run(ctx, request)
	require.NoError(r, err)
	return result, lines
}
