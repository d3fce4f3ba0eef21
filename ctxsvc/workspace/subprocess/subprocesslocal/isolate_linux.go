package subprocesslocal

import (
	"errors"
	"os"
	"runtime"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal/ruleset"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal/seccomp"
)

// keptCapabilities let root work on files that others own, as it is used to.
// The rest could undo mounts, open devices or inspect other processes.
const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE

func newRuleset(rules []subprocess.Rule) (*os.File, error) { return ruleset.Build(rules) }

func newLedger() (*os.File, error) { return seccomp.NewLedger() }

// isolate runs fork on a restricted thread. Restrictions pass to children, so no
// further program is needed to apply them.
func (r request) isolate(fds []int, fork func()) error {
	done := make(chan error)
	go onSpareThread(func() {
		err := errors.Join(keepCapabilities(keptCapabilities), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		if err == nil && r.Landlock && r.Terminal != nil {
			err = ruleset.AllowTerminal(fds[rulesetFile], fds[stdinFile])
		}
		if err == nil && r.Landlock {
			err = landlock.LandlockRestrictSelf(fds[rulesetFile], 0)
		}
		if err == nil && (r.Landlock || seccomp.Supported()) {
			err = r.filter()
		}
		if err == nil {
			fork()
		}
		done <- err
	})
	return <-done
}

// filter filters this thread's system calls, and serves the filter from another.
func (r request) filter() error {
	writable, protected, sockets := r.Writable.unpack(), r.Protected.unpack(), r.Sockets.unpack()
	rules := seccomp.Rules{
		Landlock:  r.Landlock,
		Reachable: func(address string) bool { return sandbox.Within(address, sockets...) },
		Offline:   r.Offline,
		Ledger:    ledgerFD,
	}
	if len(writable) > 0 {
		rules.Changeable = func(path string) bool {
			return sandbox.Within(path, writable...) && !sandbox.Within(path, protected...)
		}
	}
	listener, err := seccomp.Install(rules)
	if listener == nil {
		return err
	}
	asSupervisor(func() {
		defer listener.Close()
		listener.Supervise(asSupervisor)
	})
	return nil
}

// asSupervisor starts work on a thread that has a program's rights, and may also read
// the arguments of another user.
func asSupervisor(work func()) {
	go onSpareThread(func() {
		if err := keepCapabilities(keptCapabilities | 1<<unix.CAP_SYS_PTRACE); err != nil {
			panic(err) // The same call has just succeeded for the program.
		}
		work()
	})
}

// onSpareThread is the body of a goroutine whose work changes its thread for good.
// The thread ends with it.
func onSpareThread(work func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		work()
		return
	}
	// The main thread cannot end. While this goroutine holds it, the next gets another.
	defer runtime.UnlockOSThread()
	begun := make(chan struct{})
	go onSpareThread(func() {
		close(begun)
		work()
	})
	<-begun
}

// keepCapabilities drops all the others from this thread.
func keepCapabilities(mask uint32) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	kept := [2]unix.CapUserData{{Effective: held[0].Effective & mask, Permitted: held[0].Permitted & mask}}
	return unix.Capset(&header, &kept[0])
}
