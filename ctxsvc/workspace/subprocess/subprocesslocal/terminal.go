package subprocesslocal

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// shareTerminal makes a terminal, sends dsh its master and returns the program's end. The keeper
// makes it because a wrapper has its own /dev/pts, in which the program must find it by name.
func shareTerminal(l *line, size subprocess.Size) (*os.File, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		_, sendErr := l.Write([]byte{0})
		return nil, errors.Join(err, sendErr)
	}
	defer master.Close()
	sizeErr := pty.Setsize(master, &pty.Winsize{Rows: size.Rows, Cols: size.Columns})
	sendErr := l.sendFiles([]*os.File{master})
	if err := errors.Join(sizeErr, sendErr); err != nil {
		return nil, errors.Join(err, terminal.Close())
	}
	return terminal, nil
}

// master is dsh's end of a terminal.
type master struct{ file *os.File }

// receiveTerminal takes the master from a program's line, if the keeper could make one.
func (s *streams) receiveTerminal(l *line) error {
	fds, err := l.receiveFiles()
	if err != nil || len(fds) == 0 {
		return err
	}
	// Only a file that does not block can have a deadline.
	if err := unix.SetNonblock(fds[0], true); err != nil {
		return errors.Join(err, unix.Close(fds[0]))
	}
	s.terminal = &master{os.NewFile(uintptr(fds[0]), "terminal")}
	s.outputPipe = s.terminal
	// Input and output are closed separately, so each needs a descriptor.
	input, err := unix.FcntlInt(uintptr(fds[0]), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	s.inputPipe = os.NewFile(uintptr(input), "terminal")
	return nil
}

// Read reports the end of the output as other streams do. Linux says EIO.
func (m *master) Read(p []byte) (int, error) {
	n, err := m.file.Read(p)
	if errors.Is(err, syscall.EIO) {
		// The kernel flushes the queue before it looks for a hang-up, and so misses what is written in between.
		n, err = m.file.Read(p)
	}
	if errors.Is(err, syscall.EIO) {
		return n, io.EOF
	}
	return n, err
}

func (m *master) Close() error { return m.file.Close() }

func (m *master) SetDeadline(t time.Time) error { return m.file.SetDeadline(t) }

// control uses the descriptor without Fd, which would make it block.
func (m *master) control(use func(fd int) error) error {
	conn, err := m.file.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	if err := conn.Control(func(fd uintptr) { useErr = use(int(fd)) }); err != nil {
		return err
	}
	return useErr
}

func (m *master) resize(size subprocess.Size) error {
	return m.control(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

func (m *master) signalForeground(signal syscall.Signal) error {
	return m.control(func(fd int) error {
		group, err := foregroundGroup(fd)
		if err != nil {
			return err
		}
		return unix.Kill(-group, signal)
	})
}

func foregroundGroup(master int) (int, error) {
	group, err := unix.IoctlGetInt(master, unix.TIOCGPGRP)
	if err == nil && group <= 1 { // To kill, 0 means dsh's own group and -1 every process.
		err = errEnded
	}
	return group, err
}

// Foreground implements [subprocess.JobControl].
func (p *program) Foreground() (job subprocess.Job, err error) {
	if p.streams.terminal == nil {
		return job, errors.New("the program has no terminal")
	}
	err = p.streams.terminal.control(func(fd int) (err error) {
		if job.Group, err = foregroundGroup(fd); err != nil {
			return err
		}
		job.Session, _ = unix.Getsid(job.Group) // The group's leader may have ended.
		job.Session = max(job.Session, 0)
		job.Reading = awaitsKeys(fd, job.Group)
		return nil
	})
	return job, err
}
