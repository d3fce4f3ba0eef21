package script

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dop251/goja"
)

const (
	// ballastBytes are allocated and never touched. They cost no resident memory,
	// and keep the collector from running constantly while the real heap is small.
	ballastBytes = 20 << 20
	// overheadBytes cover thread stacks and the runtime's own tables.
	overheadBytes = 128 << 20
	maxStackBytes = 128 << 20
	// maxWarmBytes is the largest heap with which a worker serves another run.
	maxWarmBytes = 32 << 20
)

// ServeIfWorker returns at once in an ordinary process. In a worker it serves
// scripts until the parent is gone, and never returns.
func ServeIfWorker() {
	if len(os.Args) != 2 || os.Args[0] != workerName {
		return
	}
	memoryMB, err := strconv.Atoi(os.Args[1])
	if err == nil {
		err = serve(memoryMB)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// worker is the state of a worker process that outlasts its runs.
type worker struct {
	link
	memoryMB int
	programs map[string]*goja.Program
	current  atomic.Pointer[run]
	returns  chan frame

	// The inbox has no bound, so that the host can write however busy the script is.
	mu      sync.Mutex
	inbox   []frame
	arrived chan struct{}
}

func serve(memoryMB int) error {
	runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0))) // the script and the collector
	debug.SetMaxStack(maxStackBytes)
	debug.SetGCPercent(-1) // the ballast alone is no reason to collect
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)
	heap := memoryMB<<20 + memoryMB<<20/8 + ballastBytes
	debug.SetMemoryLimit(int64(heap) + 16<<20)
	_ = time.Local.String() // loads the time zone while files can be read
	if err := confine(uint64(heap) + overheadBytes); err != nil {
		return err
	}
	debug.SetGCPercent(100)
	if err := syscall.SetNonblock(0, true); err != nil { // the poller hands frames over without waking a thread
		return err
	}
	w := &worker{
		link:     link{bufio.NewReader(os.NewFile(0, "host")), os.Stdout},
		memoryMB: memoryMB,
		programs: map[string]*goja.Program{},
		returns:  make(chan frame, 1),
		arrived:  make(chan struct{}, 1),
	}
	go w.listen()
	w.work()
	return nil
}

// listen ends the process when the pipe closes, as it does however the parent dies.
func (w *worker) listen() {
	for {
		f, err := w.read()
		switch {
		case err != nil:
			os.Exit(0)
		case f.kind == kindReturn:
			w.returns <- f
			continue
		case f.kind == kindInterrupt:
			if r := w.current.Load(); r != nil {
				r.stop(errAborted())
			}
		}
		w.mu.Lock()
		w.inbox = append(w.inbox, f)
		w.mu.Unlock()
		select {
		case w.arrived <- struct{}{}:
		default:
		}
	}
}

func (w *worker) work() {
	fresh := newRun(w)
	for range w.arrived {
		w.mu.Lock()
		frames := w.inbox
		w.inbox = nil
		w.mu.Unlock()
		for _, f := range frames {
			if f.kind == kindCompile {
				if fresh == nil {
					fresh = newRun(w) // the last script was compiled and never run
				}
				w.current.Store(fresh)
				fresh = nil
			}
			r := w.current.Load()
			if r == nil {
				continue // meant for a run that has ended
			}
			if value, done, err := r.handle(f); done {
				w.current.Store(nil)
				w.end(value, err)
				fresh = newRun(w) // while the host is busy with the result
			}
		}
	}
}

// program compiles the host's own JavaScript once for all runs.
func (w *worker) program(source string) (_ *goja.Program, err error) {
	if w.programs[source] == nil {
		w.programs[source], err = goja.Compile("host", source, true)
	}
	return w.programs[source], err
}

func (w *worker) end(value []byte, err error) {
	state := reusable
	if liveBytes() > min(maxWarmBytes, w.memoryMB<<20/2) {
		state = spent
	}
	w.send(outcome(kindEnd, state, value, err))
}

// quit reports a run that cannot be stopped in any other way.
func (w *worker) quit(err error) {
	w.send(outcome(kindEnd, spent, nil, err))
	os.Exit(0)
}

func (w *worker) send(f frame) {
	if w.write(f) != nil {
		os.Exit(0)
	}
}
