package seccomp

import (
	"cmp"
	"errors"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listener receives the calls that a filter has stopped. Once it is closed they fail.
type Listener struct {
	fd int
	filter
}

// Close closes the listener.
func (l *Listener) Close() error { return unix.Close(l.fd) }

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id     uint64
	result int64
	errno  int32 // errno is negated.
	flags  uint32
}

// errProceed has the kernel make a call after all.
var errProceed = errors.New("the call may go on")

func (l *Listener) control(request uintptr, argument unsafe.Pointer) (int64, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(argument))
	if errno != 0 {
		return 0, errno
	}
	return int64(result), nil
}

// Supervise answers calls until the last filtered process has gone. It acts with the
// rights of its thread, and changes them, so it needs one of its own. For a call that
// may block, aside must start the work on another such thread.
func (l *Listener) Supervise(aside func(work func())) {
	// Since Linux 6.6 this wakes the two sides on one core, which is much faster.
	_ = unix.IoctlSetInt(l.fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	changes := calls()
	var pending sync.WaitGroup
	defer pending.Wait()
	for {
		ready := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var stopped notification
		if _, err := l.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&stopped)); err != nil {
			continue // The caller was interrupted.
		}
		if stopped.number != unix.SYS_CONNECT {
			l.answer(&stopped, changes)
			continue
		}
		pending.Add(1)
		aside(func() {
			defer pending.Done()
			l.answer(&stopped, changes)
		})
	}
}

func (l *Listener) answer(stopped *notification, changes map[uint32]call) {
	from := &caller{call: stopped.id}
	err := l.serve(from, stopped, changes)
	from.close() // This comes first, or a socket would outlive the program's own close of it.
	reply := response{id: stopped.id, result: from.result}
	if errors.Is(err, errProceed) {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		reply.errno = -int32(cmp.Or(errno, unix.EACCES))
	}
	// It fails only if the caller has gone.
	_, _ = l.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply))
}

func (l *Listener) serve(from *caller, stopped *notification, changes map[uint32]call) (err error) {
	dir := "/proc/" + strconv.Itoa(int(stopped.thread))
	if from.proc, err = from.open(unix.AT_FDCWD, dir, unix.O_PATH, 0); err != nil {
		return err
	}
	// While the call still waits, its thread's number has not passed to another.
	if _, err := l.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&stopped.id)); err != nil {
		return err
	}
	args := stopped.args[:]
	switch stopped.number {
	case unix.SYS_BIND:
		return l.bind(from, args)
	case unix.SYS_LISTEN:
		return l.listen(from, args)
	case unix.SYS_CONNECT:
		return l.connect(from, args)
	case unix.SYS_OPENAT:
		return l.openTerminal(from, args)
	case unix.SYS_IOCTL:
		return l.openPeer(from, args)
	}
	return l.changeAttributes(from, stopped.number, changes[stopped.number], args)
}
