package subprocesslocal

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// lifeline is a pipe that dsh and every keeper hold open and never write. Its reader
// learns when dsh has died and all its programs have been killed.
type lifeline struct {
	watched, held *os.File
	watchers      []*os.Process
	running       sync.WaitGroup
}

// open needs the pool's lock.
func (l *lifeline) open() (err error) {
	if l.held == nil {
		l.watched, l.held, err = os.Pipe()
	}
	return err
}

// close kills the watchers first, since dsh has not died.
func (l *lifeline) close() {
	for _, watcher := range l.watchers {
		_ = watcher.Kill() // It may have ended already.
	}
	l.running.Wait()
	if l.held != nil {
		l.watched.Close()
		l.held.Close()
	}
}

// StartWatchdog starts a command for another provider on this machine. Its input ends once dsh has died
// and all programs have been killed. If the service unloads first, the command is killed instead.
// The channel is closed when the command has ended.
func (s *service) StartWatchdog(cmd *exec.Cmd) (<-chan struct{}, error) {
	s.keepers.mu.Lock()
	defer s.keepers.mu.Unlock()
	if err := s.keepers.closing.Err(); err != nil {
		return nil, err
	}
	l := &s.keepers.lifeline
	if err := l.open(); err != nil {
		return nil, err
	}
	cmd.Stdin = l.watched
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It must survive a signal to dsh's group.
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	l.watchers = append(l.watchers, cmd.Process)
	ended := make(chan struct{})
	l.running.Go(func() {
		defer close(ended)
		_ = cmd.Wait() // Being killed is its usual end.
	})
	return ended, nil
}
