package script

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dsh-go/dsh/internal/text"
)

const (
	workerName  = "dsh-script-worker" // a worker's argv[0]
	maxWarm     = 4
	warmFor     = 30 * time.Second
	maxMemoryMB = 1 << 20
)

// Pool starts workers on demand and keeps a few warm. A worker serves one run at
// a time.
type Pool struct {
	memoryMB int

	mu     sync.Mutex
	warm   []*process
	closed bool
}

// NewPool returns a pool whose scripts may each use memoryMB. It starts nothing.
func NewPool(memoryMB int) *Pool { return &Pool{memoryMB: min(memoryMB, maxMemoryMB)} }

// Close stops the warm workers. The others stop when their runs end.
func (p *Pool) Close() {
	p.mu.Lock()
	warm := p.warm
	p.warm, p.closed = nil, true
	p.mu.Unlock()
	for _, worker := range warm {
		worker.expiry.Stop()
		worker.stop()
	}
}

func (p *Pool) take() (worker *process, warm bool, err error) {
	p.mu.Lock()
	if last := len(p.warm) - 1; last >= 0 {
		defer p.mu.Unlock()
		worker, p.warm = p.warm[last], p.warm[:last]
		worker.expiry.Stop()
		return worker, true, nil
	}
	p.mu.Unlock()
	worker, err = startProcess(p.memoryMB)
	return worker, false, err
}

func (p *Pool) put(worker *process) {
	p.mu.Lock()
	keep := !p.closed && len(p.warm) < maxWarm
	if keep {
		p.warm = append(p.warm, worker)
		worker.expiry = time.AfterFunc(warmFor, func() { p.expire(worker) })
	}
	p.mu.Unlock()
	if !keep {
		worker.stop()
	}
}

func (p *Pool) expire(worker *process) {
	p.mu.Lock()
	i := slices.Index(p.warm, worker)
	if i >= 0 {
		p.warm = slices.Delete(p.warm, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		worker.stop()
	}
}

// process is a worker as the host sees it.
type process struct {
	link
	cmd    *exec.Cmd
	stderr head
	expiry *time.Timer
}

func startProcess(memoryMB int) (*process, error) {
	if os.Args[0] == workerName {
		return nil, errors.New("this program does not call script.ServeIfWorker")
	}
	path, err := executable()
	if err != nil {
		return nil, err
	}
	stdin, toWorker, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	p := new(process)
	p.cmd = &exec.Cmd{
		Path: path, Args: []string{workerName, strconv.Itoa(memoryMB)}, Env: []string{}, Dir: "/",
		Stdin: stdin, Stderr: &p.stderr,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // Ctrl-C is for the host to act on
	}
	fromWorker, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, toWorker.Close())
	}
	p.link = link{bufio.NewReader(fromWorker), toWorker}
	return p, nil
}

func (p *process) kill() { _ = p.cmd.Process.Kill() }

func (p *process) stop() {
	p.kill()
	_ = p.out.Close()
	_ = p.cmd.Wait()
}

// postmortem explains the death of a stopped worker from the Go runtime's last words.
func (p *process) postmortem(memoryMB int) error {
	words := string(p.stderr)
	if strings.Contains(words, "stack overflow") {
		return Thrown.Errorf("RangeError: the script or its data is nested too deeply")
	}
	for _, sign := range []string{"out of memory", "allocate", "pthread_create failed", "len out of range", "address space"} {
		if strings.Contains(words, sign) {
			return errMemory(memoryMB)
		}
	}
	first, _, _ := strings.Cut(words, "\n")
	return Crashed.Errorf("%s", strings.TrimSpace("the script's process ended ("+p.cmd.ProcessState.String()+") "+text.Line(first, 200)))
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), 512-len(*h))]...)
	return len(data), nil
}
