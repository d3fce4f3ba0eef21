package subprocesslocal

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// sweepTime bounds how long a keeper goes on killing descendants that will not die.
const sweepTime = 2 * time.Second

// ServeIfHelper runs the keeper and never returns, if this process was started
// as one. main, and the TestMain of any test that runs commands, call it first.
func ServeIfHelper() {
	if len(os.Args) != 2 || os.Args[1] != keeperFlag {
		return
	}
	control, err := newLine(os.NewFile(controlFD, "control"))
	if err = errors.Join(err, becomeKeeper()); err != nil {
		fmt.Fprintln(os.Stderr, "cannot keep programs:", err)
		os.Exit(1)
	}
	syscall.CloseOnExec(ledgerFD)
	syscall.CloseOnExec(lifelineFD)
	k := &keeper{running: map[int]*line{}}
	k.serve(control)
	k.sweep()
}

type keeper struct {
	mu      sync.Mutex    // mu is held from a fork until the program is listed.
	running map[int]*line // running is keyed by process id.
	retired bool
}

func (k *keeper) serve(control *line) {
	// Only the end of dsh ends the keeper. Ignoring these would pass to its children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		for range deaths {
			k.reap(false)
		}
	}()
	for {
		fds, err := control.receiveFiles()
		if err != nil {
			return
		}
		if len(fds) == 0 {
			k.reap(true)
		} else {
			k.start(fds)
		}
	}
}

// reap reports the programs that have ended. A retired keeper exits with its last child.
func (k *keeper) reap(retire bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.retired = k.retired || retire
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) && k.retired {
			syscall.Exit(0) // os.Exit would pause for a second under the race detector.
		}
		if pid <= 0 {
			return
		}
		if l := k.running[pid]; l != nil {
			delete(k.running, pid)
			_ = l.send(status) // It fails only if dsh has stopped listening.
		}
	}
}

// sweep kills every descendant and exits.
func (k *keeper) sweep() {
	for deadline := time.Now().Add(sweepTime); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		k.reap(true)
		k.mu.Lock()
		for pid := range k.running {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
		k.mu.Unlock()
		for _, p := range descendants() {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
	}
	syscall.Exit(1)
}

func (k *keeper) start(fds []int) {
	defer func() {
		for _, fd := range fds[stdinFile:] {
			syscall.Close(fd)
		}
	}()
	l, err := newLine(os.NewFile(uintptr(fds[lineFile]), "line"))
	if err != nil {
		return
	}
	var r request
	// Files are dropped in transit if there are too many open here.
	if len(fds) <= stderrFile || l.receive(&r) != nil || r.Landlock != (len(fds) > rulesetFile) {
		l.Close()
		return
	}
	files := fds
	if r.Terminal != nil {
		terminal, err := shareTerminal(l, *r.Terminal)
		if err != nil {
			_ = l.send(started{Error: "cannot open a terminal: " + err.Error()}) // dsh may have stopped listening.
			l.Close()
			return
		}
		defer terminal.Close()
		files = slices.Clone(fds)
		for stream := stdinFile; stream <= stderrFile; stream++ {
			files[stream] = int(terminal.Fd())
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	pid, reply := r.fork(files)
	_ = l.send(reply) // If dsh has stopped listening, relay kills the program.
	if reply != (started{}) {
		l.Close()
		return
	}
	k.running[pid] = l
	go k.relay(pid, l)
}

func (r request) fork(fds []int) (pid int, reply started) {
	fork := func() {
		var err error
		pid, err = syscall.ForkExec(string(r.Path), r.Argv.unpack(), &syscall.ProcAttr{
			Dir:   string(r.Dir),
			Env:   r.Env.unpack(),
			Files: []uintptr{uintptr(fds[stdinFile]), uintptr(fds[stdoutFile]), uintptr(fds[stderrFile])},
			Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: r.Terminal != nil},
		})
		if err != nil {
			reply.Error = err.Error()
		}
	}
	if !r.Wrapped && !r.Landlock {
		fork()
	} else if err := r.isolate(fds, fork); err != nil {
		reply.IsolationError = err.Error()
	}
	return pid, reply
}

// relay passes on signals. A program whose line closes while it runs is killed.
func (k *keeper) relay(pid int, l *line) {
	defer l.Close()
	sessions := map[int]bool{pid: true}
	var number int
	for l.receive(&number) == nil {
		signalAll(pid, sessions, syscall.Signal(number))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.running[pid] == l {
		signalAll(pid, sessions, syscall.SIGKILL)
	}
}

type process struct{ pid, parent, group, session int }

// signalAll signals a program's group and whatever has left it. The sessions that
// its descendants began are remembered, since their members may soon be orphans.
func signalAll(leader int, sessions map[int]bool, signal syscall.Signal) {
	all := descendants()
	_ = syscall.Kill(-leader, signal)
	family := map[int]bool{}
	for _, p := range all {
		if !sessions[p.session] && !family[p.parent] {
			continue
		}
		family[p.pid], sessions[p.session] = true, true
		if p.group != leader {
			_ = syscall.Kill(p.pid, signal)
		}
	}
}
