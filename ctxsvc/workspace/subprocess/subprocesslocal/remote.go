package subprocesslocal

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// remoteKeeper is dsh's side of a keeper.
type remoteKeeper struct {
	pid     int
	wrapped bool
	control *line
	stderr  subprocess.Tail
	exited  chan struct{}
}

// launchKeeper starts a keeper, in a wrapper if there is one. It calls gone when
// the keeper ends, before anyone who waits for that can go on.
func launchKeeper(wrapper []string, ledger, lifeline *os.File, gone func()) (*remoteKeeper, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	inherited := []*os.File{ledger, lifeline}
	if wrapper != nil { // The wrapper may not show the path.
		self, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer self.Close()
		inherited, path = append(inherited, self), "/proc/self/fd/6"
	}
	control, far, err := linePair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	k := &remoteKeeper{control: control, stderr: subprocess.Tail{Limit: 1000}, exited: make(chan struct{})}
	argv := slices.Concat(wrapper, []string{path, keeperFlag})
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Dir: "/", Env: []string{"GOMAXPROCS=2"},
		Stderr:      &k.stderr,
		ExtraFiles:  append([]*os.File{far}, inherited...),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // It must survive a signal to dsh's group.
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, control.Close())
	}
	k.pid, k.wrapped = cmd.Process.Pid, wrapper != nil
	go func() {
		_ = cmd.Wait() // A failure shows in its programs.
		gone()
		control.Close()
		close(k.exited)
	}()
	return k, nil
}

func (k *remoteKeeper) retire() {
	_, _ = k.control.Write([]byte{0}) // It fails only if it has gone already.
}

// start has the keeper start a program with some files, and returns the program's line.
func (k *remoteKeeper) start(ctx context.Context, r request, files []*os.File, s *streams) (*line, error) {
	near, far, err := linePair()
	if err != nil {
		return nil, subprocess.SpawnFailed.Errorf("cannot start %s: %w", r.Path, err)
	}
	err = k.control.sendFiles(append([]*os.File{far}, files...))
	far.Close()
	var reply started
	// The keeper kills a program whose line closes.
	keep := context.AfterFunc(ctx, func() { near.Close() })
	if err == nil {
		err = near.send(r)
	}
	if err == nil && r.Terminal != nil {
		err = s.receiveTerminal(near)
	}
	if err == nil {
		err = near.receive(&reply)
	}
	switch {
	case !keep():
		err = context.Cause(ctx)
	case err != nil:
		err = r.noKeeper(k.lost(err))
	case reply.IsolationError != "":
		err = subprocess.IsolationFailed.Errorf("cannot confine %s: %s", r.Path, reply.IsolationError)
	case reply.Error != "":
		err = subprocess.SpawnFailed.Errorf("cannot start %s: %s", r.Path, reply.Error)
	default:
		return near, nil
	}
	near.Close()
	return nil, err
}

// lost explains a line that broke.
func (k *remoteKeeper) lost(err error) error {
	await(context.Background(), time.Second, k.exited)
	return errors.New(cmp.Or(strings.TrimSpace(k.stderr.String()), "its parent process has gone: "+err.Error()))
}

// noKeeper is the error of a program for which no keeper could be had. If that was to be
// in a wrapper, the wrapper is the likely cause.
func (r request) noKeeper(cause error) error {
	code := subprocess.SpawnFailed
	if r.Wrapped {
		code = subprocess.IsolationFailed
	}
	return code.Errorf("cannot start %s: %w", r.Path, cause)
}
