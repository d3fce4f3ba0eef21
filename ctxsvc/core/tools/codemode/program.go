package codemode

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The events around each call that a program starts. The model never sees them.
const (
	// DispatchStarted begins a tool call that a program made.
	DispatchStarted session.Type[Dispatch] = "tool/code-dispatch-start"
	// Dispatched logs the outcome of a program's tool call.
	Dispatched session.Type[Outcome] = "tool/code-dispatch"
)

// Dispatch is a call made by a program.
type Dispatch struct {
	RootCallID   string           `json:"rootCallId"`
	ParentCallID string           `json:"parentCallId"`
	SubCallID    string           `json:"subCallId"`
	Name         string           `json:"name"`
	Arguments    json.RawMessage  `json:"arguments"`
	Tool         wire.ToolDisplay `json:"toolDisplay,omitzero"` // It is only in the first of the two events.
}

// Outcome is such a call with the start of its result's text.
type Outcome struct {
	Dispatch
	IsError bool        `json:"isError"`
	Content []llm.Block `json:"content"`
}

const (
	maxLoggedChars   = 50_000
	maxArgumentBytes = 64 << 20
	maxWallMs        = math.MaxInt64 / int64(time.Millisecond) // that a time.Duration can hold
	// maxUnanswered is how far a program may run ahead of its calls. The queue has room for
	// them all, so that a flood reaches the limit at once, however slow its tool is.
	maxUnanswered = 25_000
	maxImages     = 20

	flooded fault.Code = "CALL_LIMIT"
)

//go:embed bindings.js
var bindings string

// program carries the calls of one run through the pipeline.
type program struct {
	tools *tools.Service
	outer *tools.Call
	life  context.Context
	stop  context.CancelCauseFunc
	queue chan *tools.Call

	mu        sync.Mutex
	submitted int
	replies   map[*tools.Call]script.Reply // of the calls that have not ended

	started map[*tools.Call]bool // used by the batch alone
}

func (r *runner) execute(ctx context.Context, outer *tools.Call, code string) (out output, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(min(r.MaxWallMs, maxWallMs))*time.Millisecond,
		script.Timeout.Errorf("the script timed out: it ran for %d ms", r.MaxWallMs))
	defer cancel()
	p := &program{
		tools:   r.tools,
		outer:   outer,
		queue:   make(chan *tools.Call, maxUnanswered),
		replies: map[*tools.Call]script.Reply{},
		started: map[*tools.Call]bool{},
	}
	p.life, p.stop = context.WithCancelCause(ctx)
	defer p.stop(nil)
	var names []string
	for _, tool := range r.callable(outer.Agent) {
		names = append(names, tool.Name)
	}
	compiled, err := r.pool.Compile(script.Job{
		Name:       "program",
		Source:     code,
		TypeScript: true,
		Prelude:    fmt.Sprintf("host => (%s)(host, %d)", bindings, maxUnanswered),
		Globals:    map[string]json.RawMessage{"tools": jsonx.Must(names)},
		Sync:       map[string]func(json.RawMessage) (json.RawMessage, error){"flood": p.flood},
		Async:      map[string]func(json.RawMessage, script.Reply){"call": p.submit},
		Log:        func(line string) { out.Logs = append(out.Logs, line) },
		Limits:     script.Limits{BusyMs: r.ComputeMs, ValueBytes: maxArgumentBytes, OutputBytes: r.MaxOutputBytes},
	})
	if err != nil {
		return out, err
	}
	// The batch stays on this goroutine, where a panic in it fails only the call.
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer context.AfterFunc(p.life, compiled.Kill)()
		out.Result, err = compiled.Run(p.life)
		if cause := context.Cause(p.life); err != nil || errors.Is(cause, flooded) { // It may outrun the kill.
			err = cmp.Or(cause, err)
		}
		out.abandoned = p.abandon()
	}()
	limit := r.tools.Config(outer.Agent).MaxParallelSubCalls
	r.tools.RunBatch(p.life, tools.Batch{Calls: p.queue, Limit: limit, Begin: p.begin, End: p.end})
	<-done
	return out, err
}

func (p *program) submit(arg json.RawMessage, reply script.Reply) {
	request, err := jsonx.Decode[struct {
		Name string          `json:"name"`
		Args json.RawMessage `json:"args"`
	}](arg)
	if err != nil {
		reply(nil, tools.InvalidArgs.Errorf("invalid arguments: %w", err))
		return
	}
	p.mu.Lock()
	p.submitted++
	id := fmt.Sprintf("%s:code:%d", p.outer.ID, p.submitted)
	call := tools.NewCall(p.outer.Agent, id, request.Name, string(request.Args))
	call.Parent = p.outer
	p.replies[call] = reply
	p.mu.Unlock()
	select {
	case p.queue <- call:
	case <-p.life.Done():
	}
}

// flood ends a program that has passed maxUnanswered. Only the program can count that,
// since one that never waits takes no answers.
func (p *program) flood(json.RawMessage) (json.RawMessage, error) {
	const advice = "await them, in batches if there are that many"
	err := flooded.Errorf("the program has more than %d tool calls unanswered: %s", maxUnanswered, advice)
	p.stop(err)
	return nil, err
}

// abandon cancels the calls that have not ended, and returns their number.
func (p *program) abandon() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop(nil)
	close(p.queue)
	for range p.queue { //nolint:revive // emptying it is the point
	}
	return len(p.replies)
}

func (p *program) begin(call *tools.Call) {
	if p.life.Err() == nil && call.Agent != nil {
		p.started[call] = true
		dispatch := describe(call)
		dispatch.Tool = p.tools.Display(call.Agent, call.Name)
		p.logged(DispatchStarted.Append(call.Agent.Session(), dispatch))
	}
}

func (p *program) end(call *tools.Call, result tools.Result) {
	if p.started[call] {
		delete(p.started, call)
		content := []llm.Block{{Type: llm.Text, Text: text.Clip(result.Text, maxLoggedChars)}}
		p.logged(Dispatched.Append(call.Agent.Session(), Outcome{describe(call), result.Err != nil, content}))
	}
	for _, message := range result.Contexts {
		p.outer.Defer(message)
	}
	// A program cannot look at images, so the latest ones go to the model.
	p.outer.Images = append(p.outer.Images, result.Images...)
	p.outer.Images = p.outer.Images[max(0, len(p.outer.Images)-maxImages):]
	if result.Concludes {
		p.outer.Conclude()
	}
	p.mu.Lock()
	reply := p.replies[call]
	delete(p.replies, call)
	p.mu.Unlock()
	if result.Err != nil {
		reply(nil, failure(result))
	} else {
		reply(encodeAnswer(result.Value))
	}
}

// failure is an error as the model would have read it, after any review.
func failure(result tools.Result) error {
	return &fault.Error{Code: fault.CodeOf(result.Err), Message: strings.TrimPrefix(result.Text, "Error: ")}
}

// logged stops a program whose calls cannot be recorded.
func (p *program) logged(err error) {
	if err != nil {
		p.stop(fmt.Errorf("a call could not be logged: %w", err))
	}
}

func describe(call *tools.Call) Dispatch {
	root := call
	for root.Parent != nil {
		root = root.Parent
	}
	return Dispatch{
		RootCallID:   root.ID,
		ParentCallID: call.Parent.ID,
		SubCallID:    call.ID,
		Name:         call.Name,
		Arguments:    call.Args,
	}
}
