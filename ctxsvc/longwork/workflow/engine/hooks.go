package engine

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

//go:embed hooks.js
var hooks string

//go:embed replay.js
var replayHooks string

//go:embed awaits.js
var awaitHooks string

const (
	maxValueBytes = 32 << 20
	maxLogBytes   = 8 << 20
	maxPhases     = 10_000 // later ones take effect unannounced
	maxTitleChars = 1000

	// A fan-out holds items back only where beginning them all would strain the script's
	// memory, and never while a slot could be free.
	minUnanswered   = 1024
	unansweredPerMb = 16
)

// job is the run's script, with the host's side of its hooks.
func (r *run) job() script.Job {
	limits := r.engine.config
	settings := jsonx.Must(map[string]any{
		"maxItemsPerCall": limits.MaxItemsPerCall,
		"maxDepth":        limits.MaxDepth,
		"maxUnanswered":   max(minUnanswered, limits.MaxMemoryMb*unansweredPerMb, limits.MaxConcurrentAgents),
		"loop":            r.request.Loop != nil,
	})
	prelude := fmt.Sprintf("host => (%s)(host, (%s)(host, %t), (%s)(host, %t), %s)",
		hooks, replayHooks, r.replay.resumed, awaitHooks, r.replay.resumed, settings)
	job := script.Job{
		Name:    "workflow:" + text.Line(r.name, maxTitleChars),
		Source:  r.request.Script,
		Prelude: prelude,
		Sync: map[string]func(json.RawMessage) (json.RawMessage, error){
			"phase":    r.setPhase,
			"load":     r.load,
			"round":    r.round,
			"fail":     r.fail,
			"idle":     r.replay.idle,
			"seed":     r.replay.seed,
			"clock":    r.replay.storeReadings,
			"readings": r.replay.storedReadings,
		},
		Async: map[string]func(json.RawMessage, script.Reply){
			"agent":     r.agent,
			"merge":     r.merge,
			"discard":   r.discard,
			"check":     r.check,
			"workspace": r.workspace,
			"stop":      r.stop,
			"echo":      func(_ json.RawMessage, reply script.Reply) { reply(nil, nil) },
		},
		Log:    func(message string) { r.announce(wire.WorkflowLog, wire.WorkflowProgress{Message: message}) },
		Limits: script.Limits{StretchMs: limits.SyncTimeoutMs, ValueBytes: maxValueBytes, LogBytes: maxLogBytes},
	}
	if len(r.request.Args) > 0 {
		job.Globals = map[string]json.RawMessage{"args": r.request.Args}
	}
	return job
}

func (r *run) setPhase(arg json.RawMessage) (json.RawMessage, error) {
	title, err := jsonx.Decode[string](arg)
	r.phase = text.Clip(title, maxTitleChars)
	r.phases++
	if r.phases <= maxPhases {
		r.announce(wire.WorkflowPhaseSet, wire.WorkflowProgress{Phase: r.phase})
	}
	return nil, err
}

// fail is fail(reason). The script goes on, and the first reason stands.
func (r *run) fail(arg json.RawMessage) (json.RawMessage, error) {
	reason, err := jsonx.Decode[string](arg)
	r.failure = cmp.Or(r.failure, text.Clip(reason, maxTitleChars))
	return nil, err
}

// load returns a saved script for workflow(), with a copy of its arguments.
func (r *run) load(arg json.RawMessage) (json.RawMessage, error) {
	nested, err := jsonx.Decode[wire.WorkflowRequest](arg)
	if err != nil {
		return nil, err
	}
	found, err := r.engine.library(r.request.Parent).Find(r.scriptCtx, nested.Name)
	if err != nil {
		return nil, workflow.NotSaved.Errorf("%w", err)
	}
	nested.Script = found.Script
	return jsonx.Marshal(nested)
}

// announce reports what the script says, unless the run has been cancelled.
func (r *run) announce(kind string, progress wire.WorkflowProgress) {
	if r.ctx.Err() == nil {
		r.events.report(kind, progress)
	}
}
