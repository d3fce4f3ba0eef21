package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/subprocess"
)

// pool has one keeper in each enclosure that is in use, and one outside.
type pool struct {
	closing     context.Context // ends when the provider unloads
	shutDown    context.CancelFunc
	programs    sync.WaitGroup
	retireAfter time.Duration // how long a keeper is kept with nothing to run

	mu      sync.Mutex
	serving map[string]*handle
	living  map[*handle]struct{} // the retired too
}

// handle is dsh's side of a keeper.
type handle struct {
	control *line
	stderr  subprocess.Tail
	exited  chan struct{}
	users   int
	idle    *time.Timer
}

func newPool() *pool {
	p := &pool{retireAfter: 30 * time.Second, serving: map[string]*handle{}, living: map[*handle]struct{}{}}
	p.closing, p.shutDown = context.WithCancel(context.Background())
	return p
}

// close terminates the programs, then lets the keepers kill what those left behind.
func (p *pool) close() error {
	p.mu.Lock()
	p.shutDown()
	p.mu.Unlock()
	p.programs.Wait()
	p.mu.Lock()
	var exits []chan struct{}
	for h := range p.living {
		h.control.Close()
		exits = append(exits, h.exited)
	}
	p.mu.Unlock()
	for _, exited := range exits {
		select {
		case <-exited:
		case <-time.After(2 * sweepTime): // it has been stopped, and will finish if it is continued
		}
	}
	return nil
}

func (p *pool) acquire(isolation subprocess.Isolation) (h *handle, release func(), err error) {
	key := string(pack(isolation.Enclosure)) + isolation.Version
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing.Err() != nil {
		return nil, nil, errors.New("the subprocess service is unloading")
	}
	if h = p.serving[key]; h == nil {
		if h, err = p.launch(key, isolation.Enclosure); err != nil {
			return nil, nil, err
		}
	}
	h.users++
	p.programs.Add(1)
	return h, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		h.users--
		h.idle.Reset(p.retireAfter)
		p.programs.Done()
	}, nil
}

func (p *pool) launch(key string, enclosure []string) (*handle, error) {
	control, far, err := linePair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	files := []*os.File{far}
	path, err := executable()
	if err == nil && enclosure != nil {
		var self *os.File // the enclosure may not show the path
		if self, err = os.Open(path); err == nil {
			defer self.Close()
			files, path = append(files, self), "/proc/self/fd/4"
		}
	}
	h := &handle{control: control, stderr: subprocess.Tail{Limit: 1000}, exited: make(chan struct{})}
	argv := slices.Concat(enclosure, []string{path, keeperFlag})
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Dir: "/", Env: []string{"GOMAXPROCS=2"}, Stderr: &h.stderr, ExtraFiles: files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // it must survive a signal to dsh's group
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}
	h.idle = time.AfterFunc(p.retireAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if h.users == 0 && p.serving[key] == h {
			delete(p.serving, key)
			_, _ = control.Write([]byte{0}) // fails only if it has gone already
		}
	})
	p.serving[key], p.living[h] = h, struct{}{}
	go func() {
		_ = cmd.Wait() // a failure shows in its programs
		p.mu.Lock()
		defer p.mu.Unlock()
		if delete(p.living, h); p.serving[key] == h {
			delete(p.serving, key)
		}
		control.Close()
		close(h.exited)
	}()
	return h, nil
}

// lost explains a line that broke.
func (h *handle) lost(err error) string {
	select {
	case <-h.exited:
	case <-time.After(time.Second):
	}
	return cmp.Or(strings.TrimSpace(h.stderr.String()), "its parent process has gone: "+err.Error())
}

func (p *pool) start(ctx context.Context, r request, files []*os.File, isolation subprocess.Isolation) (_ *program, err error) {
	code := subprocess.SpawnFailed
	if isolation.Enclosure != nil {
		code = subprocess.IsolationFailed
	}
	h, release, err := p.acquire(isolation)
	if err != nil {
		return nil, code.Errorf("cannot start %s: %w", r.Path, err)
	}
	near, far, err := linePair()
	if err != nil {
		release()
		return nil, subprocess.SpawnFailed.Errorf("cannot start %s: %w", r.Path, err)
	}
	program := &program{line: near, keeper: h, release: func() { near.Close(); release() }}
	if files = append([]*os.File{far}, files...); isolation.Ruleset != nil {
		files = append(files, isolation.Ruleset)
	}
	err = h.control.sendFiles(files...)
	far.Close()
	var reply started
	keep := context.AfterFunc(ctx, func() { near.Close() }) // the keeper kills a program whose line closes
	if err == nil {
		err = errors.Join(near.send(r), near.receive(&reply))
	}
	switch {
	case !keep():
		err = context.Cause(ctx)
	case err != nil:
		err = code.Errorf("cannot start %s: %s", r.Path, h.lost(err))
	case reply.IsolationError != "":
		err = subprocess.IsolationFailed.Errorf("cannot confine %s: %s", r.Path, reply.IsolationError)
	case reply.Error != "":
		err = subprocess.SpawnFailed.Errorf("cannot start %s: %s", r.Path, reply.Error)
	default:
		return program, nil
	}
	program.release()
	return nil, err
}
