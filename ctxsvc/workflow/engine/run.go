package engine

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/script"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
	"github.com/dsh-go/dsh/ctxsvc/workflow/journal"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

//go:embed hooks.js
var hooks string

//go:embed replay.js
var replayHooks string

const (
	maxValueBytes = 32 << 20
	maxLogBytes   = 8 << 20
	maxPhases     = 10_000 // later ones take effect unannounced
	maxTitleChars = 1000
)

// run is one workflow, from its start event to its end event.
type run struct {
	*engine
	events    *reporter
	parent    *agent.Agent
	provider  string
	maxAgents int64
	verify    string // the check command
	journal   *journal.Journal
	replay    *replay
	meter     *meter

	// scriptCtx ends when the run is cancelled or halts.
	scriptCtx context.Context
	interrupt context.CancelCauseFunc
	// ctx is shared by all children, and also ends when the script does.
	ctx          context.Context
	stopChildren context.CancelFunc

	// These belong to the goroutine that runs the script.
	phase      string
	phases     int
	accepted   int
	lastRound  int // the latest in the journal when the run resumed
	reused     int
	lastSchema json.RawMessage

	mu     sync.Mutex
	queue  []*call
	slots  int // in use
	busy   sync.WaitGroup
	halted *halt
}

func newRun(ctx context.Context, e *engine, request workflow.Request, meta wire.WorkflowMeta, log *journal.Journal, past *journal.History) *run {
	r := &run{engine: e, parent: request.Parent, journal: log}
	resumed := request.Resume != ""
	r.replay = &replay{journal: log, resumed: resumed, busy: resumed, stored: past.Results, counts: map[[12]byte]int{}}
	r.meter = &meter{journal: log, parent: r.parent, tokens: past.Tokens}
	r.events = &reporter{c: r.parent.Context(), runID: log.ID(), meta: meta, observe: request.Observe, meter: r.meter, open: map[int]wire.WorkflowProgress{}}
	r.scriptCtx, r.interrupt = context.WithCancelCause(ctx)
	r.ctx, r.stopChildren = context.WithCancel(r.scriptCtx)
	return r
}

func (r *run) job(request wire.WorkflowRequest, past *journal.History) script.Job {
	job := script.Job{
		Name:   "workflow:" + text.Line(r.events.meta.Name, maxTitleChars),
		Source: request.Script,
		Prelude: fmt.Sprintf("host => (%s)(host, (%s)(host, %t), { maxItemsPerCall: %d, maxDepth: %d, loop: %t })",
			hooks, replayHooks, r.replay.resumed, r.MaxItemsPerCall, r.MaxDepth, request.Loop != nil),
		Sync: map[string]func(json.RawMessage) (json.RawMessage, error){
			"phase": r.setPhase, "load": r.load, "round": r.round, "idle": r.replay.idle, "seed": r.replay.seed, "clock": r.clock,
			"readings": func(json.RawMessage) (json.RawMessage, error) {
				return jsonx.Marshal(append([]json.RawMessage{}, past.Clock...))
			},
		},
		Async: map[string]func(json.RawMessage, script.Reply){
			"agent": r.agent, "check": r.check, "workspace": r.workspace, "stop": r.stop,
			"echo": func(_ json.RawMessage, reply script.Reply) { reply(nil, nil) },
		},
		Log:    func(message string) { r.announce(wire.WorkflowLog, wire.WorkflowProgress{Message: message}) },
		Limits: script.Limits{StretchMs: r.SyncTimeoutMs, ValueBytes: maxValueBytes, LogBytes: maxLogBytes},
	}
	if len(request.Args) > 0 {
		job.Globals = map[string]json.RawMessage{"args": request.Args}
	}
	return job
}

// execute interrupts the script as soon as the run is cancelled, rather than failing
// its hooks one by one: nothing that it could still do would have any effect.
func (r *run) execute(compiled *script.Script) wire.WorkflowResult {
	expired := make(chan struct{})
	startGrace := sync.OnceValue(func() *time.Timer {
		grace := time.Duration(min(r.DisposeGraceMs, math.MaxInt32)) * time.Millisecond
		return time.AfterFunc(grace, func() { compiled.Kill(); close(expired) })
	})
	defer context.AfterFunc(r.scriptCtx, func() { startGrace() })()

	kind := wire.WorkflowStart
	if r.replay.resumed {
		kind = wire.WorkflowResume
	}
	r.events.report(kind, wire.WorkflowProgress{Name: r.events.meta.Name, Verify: r.verify, MaxAgents: r.maxAgents})
	result := r.result(compiled.Run(r.scriptCtx))

	r.stopChildren()
	defer startGrace().Stop()
	gone := make(chan struct{})
	go func() { r.busy.Wait(); close(gone) }()
	select {
	case <-gone:
	case <-expired:
	}
	r.meter.close()
	result.Tokens, _ = r.meter.standing()
	result.Failures = r.events.failed()
	if result.Resumable = r.journal.Stored(); result.Resumable {
		journal.Add(r.journal, journal.Ended, result)
	}
	if err := r.journal.Close(); err != nil {
		r.c.Logger().Error("the end of a run was not stored", "error", err)
	}
	r.events.end(result)
	return result
}

func (r *run) result(value json.RawMessage, err error) wire.WorkflowResult {
	result := wire.WorkflowResult{
		RunID: r.events.runID, Name: r.events.meta.Name, StopReason: wire.Errored, Value: json.RawMessage("null"), AgentsStarted: r.accepted, AgentsReused: r.reused,
	}
	cause := context.Cause(r.scriptCtx)
	switch halt, halted := errors.AsType[*halt](cause); {
	case halted:
		result.StopReason, result.Halt, result.Error = wire.Halted, halt.reason, halt.Error()
	case cause != nil:
		result.StopReason, result.Error = wire.Cancelled, "the workflow was cancelled: "+cause.Error()
	case errors.Is(err, script.NotJSON):
		result.Error = fmt.Sprintf("WorkflowError: the script must return plain JSON, but %v [%s]", err, workflow.ResultUnserializable)
	case errors.Is(err, script.Timeout):
		result.Error = "syncTimeoutMs: " + err.Error()
	case errors.Is(err, script.Memory):
		result.Error = "maxMemoryMb: " + err.Error()
	case err != nil:
		result.Error = err.Error()
	default:
		if result.StopReason = wire.Completed; value != nil {
			result.Value = value
		}
	}
	return result
}

func (r *run) setPhase(arg json.RawMessage) (json.RawMessage, error) {
	title, err := jsonx.Decode[string](arg)
	r.phase = text.Clip(title, maxTitleChars)
	if r.phases++; r.phases <= maxPhases {
		r.announce(wire.WorkflowPhaseSet, wire.WorkflowProgress{Phase: r.phase})
	}
	return nil, err
}

// load returns a saved script for workflow(), with a copy of its arguments.
func (r *run) load(arg json.RawMessage) (json.RawMessage, error) {
	nested, err := jsonx.Decode[wire.WorkflowRequest](arg)
	if err != nil {
		return nil, err
	}
	found, err := r.library(r.parent).Find(nested.Name)
	if err != nil {
		return nil, workflow.NotSaved.Errorf("%w", err)
	}
	nested.Script = found.Script
	return jsonx.Marshal(nested)
}

func (r *run) clock(arg json.RawMessage) (json.RawMessage, error) {
	readings, err := jsonx.Decode[[]json.RawMessage](arg)
	journal.Add(r.journal, journal.Clocked, readings)
	return nil, err
}

// announce reports what the script says, unless the run has been cancelled.
func (r *run) announce(kind string, progress wire.WorkflowProgress) {
	if r.ctx.Err() == nil {
		r.events.report(kind, progress)
	}
}
