package engine_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/agent/loop"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/prompt"
	"github.com/dsh-go/dsh/ctxsvc/script"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/sqlite"
	"github.com/dsh-go/dsh/ctxsvc/subagent"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/ctxsvc/workflow/engine"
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
	c        *cordis.Context
	instance *cordis.Instance
	engine   workflow.Engine
	parent   *agent.Agent
	gate     chan struct{} // closing it lets "gated" and "deaf" children finish

	mu         sync.Mutex
	requests   []subagent.Request
	live, peak int
}

func newRig(t testing.TB, config string) *rig {
	r := &rig{TB: t, c: cordis.New(nil), gate: make(chan struct{})}
	store := sqlite.New(filepath.Join(t.TempDir(), "sessions.db"))
	t.Cleanup(func() { r.c.Instance().Dispose(); require.NoError(t, store.Close()) })
	require.NoError(t, session.StoreKey.Provide(r.c, store))
	mount := func(definition plugin.Definition, config string) {
		apply, err := definition.Configure([]byte(config))
		require.NoError(t, err)
		r.instance, err = r.c.Mount(cordis.Plugin{Name: definition.Name, Inject: definition.Inject, Apply: apply})
		require.NoError(t, err)
	}
	for _, definition := range []plugin.Definition{session.Plugin(), agent.Plugin(), llm.Plugin(), tools.Plugin(), prompt.Plugin(), loop.Plugin(), subagent.Plugin()} {
		mount(definition, "")
	}
	mount(engine.Plugin(), config)
	r.c.Settle()
	r.engine, _ = workflow.Key.Get(r.c)
	subagents, _ := subagent.Key.Get(r.c)
	require.NoError(t, subagents.Register(r.c, subagent.Provider{SubagentProvider: wire.SubagentProvider{Name: "spawn", OutputSchema: true}, Start: r.start}))
	agents, _ := agent.Key.Get(r.c)
	var err error
	r.parent, err = agents.Start(r.c, agent.Spec{Header: session.Header{ID: "parent"}})
	require.NoError(t, err)
	return r
}

func (r *rig) start(ctx context.Context, request subagent.Request) (*subagent.Run, error) {
	verb, rest, _ := strings.Cut(request.Prompt, " ")
	if verb == "refuse" {
		return nil, errors.New("no room")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, request)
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
