package fs

import (
	"context"
	"errors"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/fault"
)

// HardLinked is the code of a file that was left alone, since a change in place would reach its other names.
const HardLinked fault.Code = "FS_HARD_LINKED"

// Mover is an [FS] that can also do what programs need and file tools do not. No link in a key is
// followed. A failure of the system wraps its syscall.Errno.
type Mover interface {
	// Describe is that of [Trees].
	Describe(policy sandbox.Policy, path string) (Item, error)
	// Rename moves a file, a link or a directory atomically, and makes the directory that it goes to.
	// The policy must allow both names.
	Rename(ctx context.Context, policy sandbox.Policy, from, to Target) error
	// Create makes a file that has its mode, less the umask, from the start. It fails with fs.ErrExist
	// of the standard library if there is one.
	Create(ctx context.Context, policy sandbox.Policy, file Target, content []byte, mode uint32) error
	// MakeDir is Create for a directory and those that are missing above it. It says how many it made.
	MakeDir(ctx context.Context, policy sandbox.Policy, dir Target, mode uint32) (made int, _ error)
	// Patch writes a part of a file in place. It may fail with [HardLinked].
	Patch(ctx context.Context, policy sandbox.Policy, file Target, patch Patch) error
	// Chmod sets the permissions of a file or a directory. It may fail with [HardLinked].
	Chmod(ctx context.Context, policy sandbox.Policy, target Target, mode uint32) error
}

// Patch is a part of a file.
type Patch struct {
	Data   []byte
	Offset int64
	// Append puts the data at the end instead, whoever else is appending. A missing file is made, with Mode.
	Append bool
	Mode   uint32
}

// The numbers differ between systems, so a fault goes by its name to a guest or to another machine.
var errnos = map[string]syscall.Errno{
	"EACCES": syscall.EACCES, "EEXIST": syscall.EEXIST, "EINVAL": syscall.EINVAL, "EISDIR": syscall.EISDIR,
	"ENOENT": syscall.ENOENT, "ENOSPC": syscall.ENOSPC, "ENOTDIR": syscall.ENOTDIR, "ENOTEMPTY": syscall.ENOTEMPTY,
	"EPERM": syscall.EPERM, "EROFS": syscall.EROFS, "EXDEV": syscall.EXDEV,
}

// ErrnoName returns the system's name for the cause of an error, such as EEXIST, or "" if it is not a common one.
func ErrnoName(err error) string {
	cause, _ := errors.AsType[syscall.Errno](err)
	for name, errno := range errnos {
		if errno == cause {
			return name
		}
	}
	return ""
}

// Errno is the reverse of [ErrnoName].
func Errno(name string) (_ syscall.Errno, ok bool) {
	errno, ok := errnos[name]
	return errno, ok
}
