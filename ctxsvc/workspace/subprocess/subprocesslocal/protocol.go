package subprocesslocal

import (
	"bufio"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// A keeper finds its control socket at controlFD. Each message on it is one
// byte. One that carries files starts a program: they are the program's own
// line, its three streams and perhaps a Landlock ruleset. One without files
// retires the keeper, which then exits as soon as it has no descendants.
//
// On a program's line dsh sends a request and then signal numbers, and the keeper
// sends a started and then the wait status. If the request is for a terminal, the keeper
// first sends one byte, which carries the terminal's master unless none could be made.
const (
	keeperFlag = "--keep-programs"
	controlFD  = 3
	// ledgerFD is the record of the sockets that confined programs made, which all keepers share.
	ledgerFD   = 4
	lifelineFD = 5 // See [lifeline].
)

// The files that start a program, in the order in which they are sent.
const (
	lineFile = iota
	stdinFile
	stdoutFile
	stderrFile
	rulesetFile
	maxFiles
)

// request holds bytes, since paths and variables need not be UTF-8.
type request struct {
	Path, Dir []byte
	Argv, Env packed

	Wrapped, Landlock, Offline   bool
	Writable, Protected, Sockets packed

	Terminal *subprocess.Size
}

type started struct {
	Error          string
	IsolationError string
}

// packed is a list of strings, each followed by a NUL.
type packed []byte

func pack(list []string) (p packed) {
	for _, s := range list {
		p = append(append(p, s...), 0)
	}
	return p
}

func (p packed) unpack() []string {
	list := strings.Split(string(p), "\x00")
	return list[:len(list)-1]
}

// line carries JSON values, one to a line.
type line struct {
	*net.UnixConn
	reader *bufio.Reader
}

// newLine takes over a socket.
func newLine(socket *os.File) (*line, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(syscall.ENOTSOCK, conn.Close())
	}
	return &line{unixConn, bufio.NewReader(conn)}, nil
}

// linePair returns a line and the socket at its other end.
func linePair() (*line, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	far := os.NewFile(uintptr(fds[1]), "line")
	near, err := newLine(os.NewFile(uintptr(fds[0]), "line"))
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return near, far, nil
}

func (l *line) send(value any) error {
	_, err := l.Write(append(jsonx.Must(value), '\n'))
	return err
}

func (l *line) receive(value any) error {
	data, err := l.reader.ReadBytes('\n')
	if err != nil {
		return err
	}
	return jsonx.Unmarshal(data, value)
}

func (l *line) sendFiles(files []*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	_, _, err := l.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	return err
}

func (l *line) receiveFiles() ([]int, error) {
	rights := make([]byte, syscall.CmsgSpace(4*maxFiles))
	n, size, _, _, err := l.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil || n == 0 {
		return nil, errors.Join(net.ErrClosed, err)
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	return syscall.ParseUnixRights(&messages[0])
}
