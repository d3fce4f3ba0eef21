package script

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dop251/goja"

	"github.com/dsh-go/dsh/ctxsvc/core/script/internal/js"
)

// residentName is the argv[0] of a worker that runs one long-lived program.
const residentName = "dsh-plugin-worker"

// Resident is a worker that holds one program for as long as that is wanted, and answers
// one question at a time. It is confined like any other. The program must call [ServeIfResident].
type Resident struct {
	process  *process
	memoryMB int
	stop     func()
}

// StartResident starts a worker that may use memoryMB.
func StartResident(memoryMB int) (*Resident, error) {
	p, err := startProcess(residentName, memoryMB)
	if err != nil {
		return nil, NoWorker.Errorf("cannot start a worker: %w", err)
	}
	return &Resident{process: p, memoryMB: memoryMB, stop: sync.OnceFunc(p.stop)}, nil
}

// Ask sends a question and waits for the answer. After an error the worker is gone.
func (r *Resident) Ask(question []byte) (answer []byte, err error) {
	_ = r.process.write(frame{kind: kindRun, data: question}) // A dead worker may have left word of why.
	f, err := r.process.read()
	if err != nil {
		r.stop()
		return nil, r.process.postmortem(r.memoryMB)
	}
	if answer, err = f.outcome(); err != nil {
		r.stop()
	}
	return answer, err
}

// Kill makes a waiting [Resident.Ask] fail. Any goroutine may call it.
func (r *Resident) Kill() { r.process.kill() }

// Close ends the worker.
func (r *Resident) Close() { r.stop() }

// Residence is a [Resident] from the inside.
type Residence struct{ worker *worker }

// ServeIfResident returns at once in an ordinary process. In a resident it calls serve, and never returns.
func ServeIfResident(serve func(Residence)) {
	if len(os.Args) < 2 || os.Args[0] != residentName {
		return
	}
	w, err := becomeWorker(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	go w.listen()
	serve(Residence{w})
	os.Exit(0)
}

// Next waits for a question.
func (r Residence) Next() []byte { return r.worker.inbox.take().data }

// Answer answers the last question.
func (r Residence) Answer(answer []byte) { r.worker.send(frame{kind: kindEnd, data: answer}) }

// Fail answers with an error, and ends the process.
func (r Residence) Fail(err error) { r.worker.quit(err) }

// Watch holds a stretch of computing to the limit on memory and to one on time, until stop is
// called. Past the limit it calls interrupt, and fails with [Timeout] if that does not help.
func (r Residence) Watch(limit time.Duration, interrupt func()) (stop func()) {
	var computing stopwatch
	ignored := 0
	stopTicking := every(tick, func() {
		r.worker.checkMemory()
		if computing.sample(true) < limit {
			return
		}
		interrupt()
		if ignored++; ignored > graceTicks {
			r.Fail(Timeout.Errorf("the script timed out"))
		}
	})
	return func() {
		stopTicking()
		r.worker.checkMemory()
	}
}

// AddBuiltins gives a runtime what scripts commonly use and goja lacks or gets wrong.
func AddBuiltins(runtime *goja.Runtime) { js.AddBuiltins(runtime) }
