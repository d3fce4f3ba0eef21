package script

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/script/internal/js"
	"github.com/dsh-go/dsh/internal/wake"
)

// ServeIfWorker returns at once in an ordinary process. In a worker it serves
// scripts until the parent is gone, and never returns.
func ServeIfWorker() {
	if len(os.Args) < 2 || os.Args[0] != workerName {
		return
	}
	w, err := becomeWorker(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	go w.listen()
	w.work()
}

// worker is the state of a worker process that outlasts its runs.
type worker struct {
	link
	memoryMB  int
	gcPercent int
	preludes  js.Cache
	current   atomic.Pointer[run]
	inbox     inbox
	returns   chan frame // the outcomes of synchronous calls
}

func becomeWorker(args []string) (*worker, error) {
	memoryMB, err := strconv.Atoi(args[0])
	if err != nil {
		return nil, err
	}
	if len(args) > 1 {
		_ = os.Setenv("TZ", args[1]) // it was one already
	}
	_ = time.Local.String()                           // loads the time zone while files can be read
	runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0))) // the script and the collector
	w := &worker{
		memoryMB: memoryMB,
		preludes: js.Cache{},
		inbox:    inbox{arrived: wake.New()},
		returns:  make(chan frame, 1),
	}
	if err := confine(w.sizeHeap()); err != nil {
		return nil, err
	}
	err = syscall.SetNonblock(0, true) // the poller hands frames over without waking a thread
	w.link = link{bufio.NewReader(os.NewFile(0, "host")), os.Stdout}
	return w, err
}

// listen ends the process when the pipe closes, as it does however the parent dies.
func (w *worker) listen() {
	for {
		f, err := w.read()
		if err != nil {
			os.Exit(0)
		}
		if r := w.current.Load(); r != nil && f.kind == kindInterrupt {
			r.stop(errAborted())
		}
		if f.kind == kindReturn {
			w.returns <- f
		} else {
			w.inbox.put(f)
		}
	}
}

func (w *worker) work() {
	var spare *run // made while the host is busy with the last result
	for {
		if spare == nil && w.current.Load() == nil {
			spare = newRun(w)
		}
		switch f, r := w.inbox.take(), w.current.Load(); {
		case f.kind == kindCompile:
			if spare == nil { // the last script was compiled and never run
				spare = newRun(w)
			}
			w.begin(spare, f)
			spare = nil
		case r != nil: // or else it was meant for a run that has ended
			if value, done, err := r.advance(f); done {
				w.end(value, err)
			}
		}
	}
}

func (w *worker) begin(r *run, order frame) {
	w.current.Store(r)
	if err := r.compile(order); err != nil {
		w.end(nil, err)
	} else {
		w.send(frame{kind: kindReady})
	}
}

func (w *worker) end(value []byte, err error) {
	w.current.Store(nil)
	state := reusable
	if w.bloated() {
		state = spent
	}
	w.send(outcomeFrame(kindEnd, state, value, err))
}

// quit reports a run that cannot be stopped in any other way.
func (w *worker) quit(err error) {
	w.send(outcomeFrame(kindEnd, spent, nil, err))
	os.Exit(0)
}

func (w *worker) send(f frame) {
	if w.write(f) != nil {
		os.Exit(0)
	}
}

// inbox is a queue with no bound, so that the host can write however busy the script is.
type inbox struct {
	mu      sync.Mutex
	frames  []frame
	arrived wake.Signal
}

func (q *inbox) put(f frame) {
	q.mu.Lock()
	q.frames = append(q.frames, f)
	q.mu.Unlock()
	q.arrived.Send()
}

// take waits for a frame.
func (q *inbox) take() (f frame) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.frames) == 0 {
		q.mu.Unlock()
		<-q.arrived
		q.mu.Lock()
	}
	f, q.frames[0] = q.frames[0], frame{}
	q.frames = q.frames[1:]
	return f
}
