// Package script runs untrusted JavaScript in worker processes, so that a script
// which spins or eats memory fails alone. A worker is this executable started
// again: a program or test that runs scripts must call [ServeIfWorker] first.
package script

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/script/internal/js"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The ways in which a script fails.
const (
	Syntax  = js.Syntax  // it does not compile
	Thrown  = js.Thrown  // it threw, or recursed too deeply
	Stuck   = js.Stuck   // it awaits what nothing can settle
	NotJSON = js.NotJSON // a value is not plain JSON, or is too large or deep

	Timeout     fault.Code = "TIMEOUT"
	Memory      fault.Code = "OUT_OF_MEMORY"
	OutputLimit fault.Code = "OUTPUT_LIMIT" // it passed [Limits.OutputBytes]
	Aborted     fault.Code = "ABORTED"
	Crashed     fault.Code = "WORKER_EXIT"
	NoWorker    fault.Code = "NO_WORKER" // no process could be started
)

// Job is a script and everything that it can reach.
type Job struct {
	// Name is the file name in errors.
	Name string
	// Source is the body of an async function.
	Source string
	// TypeScript lets Source have types, which are stripped and not checked.
	TypeScript bool
	// Globals are copied into the script.
	Globals map[string]json.RawMessage
	// Prelude, if set, is a function expression that runs first and may define
	// globals. Its argument, which the script never sees, holds log(text),
	// trackAwaits(hooks) and the host functions. Each of those takes and gives one JSON
	// value, and fails with an Error that has a code. They are called one at a time,
	// in the script's order.
	Prelude string
	// Sync functions make the script wait.
	Sync map[string]func(arg json.RawMessage) (json.RawMessage, error)
	// Async functions give the script a promise, and must not block.
	Async map[string]func(arg json.RawMessage, reply Reply)
	// Log gets what the script writes to the console.
	Log func(text string)
	Limits
}

// Limits bound a run. The zero value of a time limit is no limit.
type Limits struct {
	StretchMs  int64 // for computing without a pause, not counting the handing over of arguments
	BusyMs     int64 // for all stretches together, by the clock
	ValueBytes int   // for the result, and for each argument of a host function
	LogBytes   int   // after which the log ends with a notice; a line counts 100 more than its length
	// OutputBytes, if set, bounds the log and the result together in the place of
	// their own limits, and passing it fails the run.
	OutputBytes int
}

// Reply settles an asynchronous call; a nil value is null. It may be called
// once, from any goroutine, and does nothing after the run.
type Reply func(value json.RawMessage, err error)

// Script is a compiled job that holds a worker until it has run or is closed.
type Script struct {
	job  Job
	pool *Pool

	sending sync.Mutex // keeps a late reply from reaching the worker's next run
	mu      sync.Mutex
	worker  *process // nil once given up
	killed  bool
}

// Compile checks a job's syntax in a worker, and runs none of it.
func (p *Pool) Compile(job Job) (*Script, error) {
	data, err := jsonx.Marshal(order{Limits: job.Limits, Program: js.Program{
		Name: job.Name, Source: job.Source, TypeScript: job.TypeScript, Globals: job.Globals,
		Sync:        slices.Collect(maps.Keys(job.Sync)),
		Async:       slices.Collect(maps.Keys(job.Async)),
		MaxArgBytes: job.ValueBytes,
	}})
	if err != nil {
		return nil, NotJSON.Errorf("a global of the script is not JSON: %w", err)
	}
	for {
		worker, warm, err := p.take()
		if err != nil {
			return nil, NoWorker.Errorf("cannot start a process for the script: %w", err)
		}
		s := &Script{job: job, pool: p, worker: worker}
		s.send(frame{kind: kindCompile, name: job.Prelude, data: data})
		switch answer, err := worker.read(); {
		case err != nil:
			death := s.lost()
			if !warm { // a warm one may have died while idle, so try another
				return nil, death
			}
		case answer.kind == kindEnd:
			s.release(answer.id == reusable)
			_, err := answer.outcome()
			return nil, err
		default:
			return s, nil
		}
	}
}

// Run runs the script, once, and returns its result: nil if it returned nothing.
// Ending ctx interrupts it, which a script cannot catch.
func (s *Script) Run(ctx context.Context) (json.RawMessage, error) {
	defer s.release(false) // in case a host function panics
	worker := s.current()
	if worker == nil || ctx.Err() != nil {
		s.Close()
		return nil, errAborted()
	}
	s.send(frame{kind: kindRun})
	defer context.AfterFunc(ctx, func() { s.send(frame{kind: kindInterrupt}) })()
	for {
		f, err := worker.read()
		if err != nil {
			return nil, s.lost()
		}
		switch f.kind {
		case kindLog:
			if s.job.Log != nil {
				s.job.Log(string(f.data))
			}
		case kindCall:
			if err := s.call(f); err != nil {
				return nil, err
			}
		default:
			s.release(f.id == reusable)
			return f.outcome()
		}
	}
}

func (s *Script) call(f frame) error {
	if call := s.job.Sync[f.name]; call != nil {
		value, err := call(f.data)
		s.send(outcomeFrame(kindReturn, f.id, value, err))
		return nil
	}
	call := s.job.Async[f.name]
	if call == nil {
		return Crashed.Errorf("the script's process called %.80q, which it was not given", f.name)
	}
	id := f.id // the reply must not keep the argument alive
	call(f.data, func(value json.RawMessage, err error) { s.send(outcomeFrame(kindSettle, id, value, err)) })
	return nil
}

// Kill stops the script by force, from any goroutine. After the run it does nothing.
func (s *Script) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.worker != nil {
		s.killed = true
		s.worker.kill()
	}
}

// Close gives back the worker of a script that will not run. After Run it does nothing.
func (s *Script) Close() { s.release(true) }

func (s *Script) current() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.worker
}

func (s *Script) send(f frame) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if worker := s.current(); worker != nil {
		_ = worker.write(f) // the reader finds out that a worker has died
	}
}

func (s *Script) release(reuse bool) {
	s.mu.Lock()
	worker := s.worker
	reuse = reuse && !s.killed
	s.worker = nil
	s.mu.Unlock()
	switch {
	case worker == nil:
	case reuse:
		s.sending.Lock()
		defer s.sending.Unlock()
		s.pool.put(worker)
	default:
		worker.stop()
	}
}

// lost reaps a worker that has gone silent and says why it did.
func (s *Script) lost() error {
	worker := s.current()
	s.release(false)
	if s.killed {
		return errAborted()
	}
	return worker.postmortem(s.pool.memoryMB)
}

func errAborted() error { return Aborted.Errorf("the script was stopped") }

func errMemory(memoryMB int) error {
	return Memory.Errorf("the script ran out of memory: its limit is %d MB", memoryMB)
}
