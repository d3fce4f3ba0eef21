package remote

import (
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/fault"
)

// This end opens a stream for each call, and sends a head, the method's argument and any raw
// input. To close its half cancels the call. The far end answers with frames, and each that
// is a reply is followed by its value. All of it is gob, so paths and content keep their
// bytes; but gob turns a pointer to a zero into nil.

// method is a call that the far end serves.
type method[In, Out any] string

// none is an argument or a value that says nothing.
type none bool

// handle names something that the far end keeps for as long as a call lasts.
type handle uint64

// carried is a service of a world, at both ends.
type carried struct {
	name  string
	has   func(w world.World) bool
	serve func(s *server)
	proxy func(m *machine, w *world.World)
}

// services lists what crosses. To add one, write a file like worktrees.go and name it here.
func services() []carried {
	return []carried{
		carryFiles(), carryProcesses(), carryPolicies(), carrySandbox(), carryCaches(),
		carrySpill(), carrySnapshots(), carryWorktrees(),
	}
}

type head struct {
	Method string
	// Ahead says that later calls wait for this one to end. It has no input, and cannot be cancelled.
	Ahead  bool
	Caller caller
	// Probe lists the paths that each reply describes, as they are by then.
	Probe []string
}

// caller is the agent that a call is made for.
type caller struct {
	// Lineage has its ancestors and then itself. It is empty for no agent.
	Lineage []member
	Choices []byte // from [sandbox.Portable]
}

// member is one agent of a lineage.
type member struct {
	Header session.Header
	Copy   *sandbox.Copy // It is nil unless the agent was given a worktree of its own.
}

type frame struct {
	Stdout, Stderr []byte

	Reply   bool
	Failure *failure
	Survey  survey
}

// failure is an error that has crossed, with its codes.
type failure struct {
	Message string
	Codes   []fault.Code
	Errno   string // It is from [fs.ErrnoName].
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: err.Error(), Errno: fs.ErrnoName(err)}
	f.addCodes(err)
	return f
}

func (f *failure) addCodes(err error) {
	switch err := err.(type) { //nolint:errorlint // It walks the tree itself.
	case fault.Code:
		f.Codes = append(f.Codes, err)
	case interface{ Unwrap() error }:
		f.addCodes(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			f.addCodes(inner)
		}
	}
}

func (f *failure) err() error {
	if f == nil {
		return nil
	}
	return f
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Unwrap() (codes []error) {
	for _, code := range f.Codes {
		codes = append(codes, code)
	}
	if errno, ok := fs.Errno(f.Errno); ok {
		codes = append(codes, errno)
	}
	return codes
}
