package fs

import "github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"

// Mover is an [FS] that can also rename, and choose the mode of a new file.
type Mover interface {
	Trees
	// Rename moves a file, a link or a directory atomically, and makes the directory that it goes to.
	// The policy must allow both names. A failure of the system is its syscall.Errno.
	Rename(policy sandbox.Policy, from, to Target) error
	// Create makes a file that has its mode, less the umask, from the start. It fails with fs.ErrExist
	// of the standard library if there is one.
	Create(policy sandbox.Policy, file Target, content []byte, mode uint32) error
}
