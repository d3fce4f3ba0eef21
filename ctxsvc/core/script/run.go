package script

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/script/internal/js"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	compileMs      = 10_000
	logLineCost    = 100
	outputLineCost = 16 // what the host needs to keep an empty line
)

// run is one script inside a worker. It holds the script to its limits, and is its [js.Host].
type run struct {
	worker *worker
	vm     *js.VM
	limits Limits

	lastCall uint32
	argBytes map[uint32]int // of each call whose answer the script has not taken
	held     int            // their sum
	logged   int
	busy     time.Duration
	reason   atomic.Pointer[error] // why it was stopped
}

func newRun(w *worker) *run {
	r := &run{worker: w, argBytes: map[uint32]int{}}
	r.vm = js.New(r, w.preludes)
	return r
}

// stop may be called from any goroutine. The first reason wins.
func (r *run) stop(reason error) {
	r.reason.CompareAndSwap(nil, &reason)
	r.vm.Interrupt(r.stopped())
}

func (r *run) stopped() error {
	if reason := r.reason.Load(); reason != nil {
		return *reason
	}
	return nil
}

func (r *run) compile(f frame) error {
	var order order
	if err := jsonx.Unmarshal(f.data, &order); err != nil {
		return err
	}
	r.limits, order.Program.Prelude = order.Limits, f.name
	return r.watch(Limits{StretchMs: compileMs}, func() error { return r.vm.Compile(order.Program) })
}

// advance acts on a frame from the host, and reports whether that ended the run.
func (r *run) advance(f frame) (value []byte, done bool, err error) {
	err = r.watch(r.limits, func() (err error) {
		switch f.kind {
		case kindRun:
			err = r.vm.Start()
		case kindSettle:
			answer, failure := r.take(f)
			err = r.vm.Settle(f.id, answer, failure)
		}
		if err == nil && r.vm.Done() {
			done = true
			value, err = r.result()
		}
		return err
	})
	return value, done || err != nil, err
}

func (r *run) result() ([]byte, error) {
	if r.limits.OutputBytes == 0 {
		return r.vm.Result(r.limits.ValueBytes)
	}
	value, err := r.vm.Result(r.limits.OutputBytes - r.logged)
	if _, ok := errors.AsType[js.Oversized](err); ok {
		err = r.errOutput()
	}
	return value, err
}

func (r *run) errOutput() error {
	return OutputLimit.Errorf("the script's log and result are larger than the limit of %d bytes", r.limits.OutputBytes)
}

// Call bounds what a script can make the host hold. A call counts until the script has
// taken its answer, so a flood reaches the bound however quickly the host answers.
func (r *run) Call(name string, arg []byte) uint32 {
	r.lastCall++
	r.argBytes[r.lastCall] = len(arg)
	r.held += len(arg)
	if memoryMB := r.worker.memoryMB; r.held > memoryMB<<20/2 {
		reason := Memory.Errorf("the script's unanswered calls hold more than half of its %d MB of memory", memoryMB)
		r.worker.quit(reason)
	}
	r.worker.send(frame{kindCall, r.lastCall, name, arg})
	return r.lastCall
}

func (r *run) Wait() ([]byte, error) { return r.take(<-r.worker.returns) }

func (r *run) take(answer frame) ([]byte, error) {
	r.held -= r.argBytes[answer.id]
	delete(r.argBytes, answer.id)
	return answer.outcome()
}

func (r *run) Log(line string) {
	switch {
	case r.limits.OutputBytes > 0:
		r.logged += len(line) + outputLineCost
		if r.logged > r.limits.OutputBytes {
			r.stop(r.errOutput())
			return
		}
	case r.logged > r.limits.LogBytes:
		return
	default:
		r.logged += len(line) + logLineCost
		if r.logged > r.limits.LogBytes {
			line = fmt.Sprintf("[the log has reached its limit of %d bytes; the rest is dropped]", r.limits.LogBytes)
		}
	}
	r.worker.send(frame{kind: kindLog, data: []byte(line)})
}
