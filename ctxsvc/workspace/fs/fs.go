// Package fs defines the files that agents work on. Tools reach them only through
// the agent's world, so giving it another moves every tool together.
package fs

import (
	"context"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the service of the profile's own world.
const Key cordis.Key[FS] = "fs"

// DiffBasisKey is the size in bytes from which old content is not worth fetching to show
// a change. Without it, that size is [DefaultDiffBasis].
const DiffBasisKey cordis.Key[int] = "fsDiffBasis"

// DefaultDiffBasis is the default of [DiffBasisKey].
const DefaultDiffBasis = 10 << 20

// The codes of files.
const (
	NotFound         fault.Code = "FS_NOT_FOUND"
	NotDirectory     fault.Code = "FS_NOT_DIRECTORY"
	NotText          fault.Code = "FS_NOT_TEXT"
	NotRegularFile   fault.Code = "FS_NOT_REGULAR_FILE"
	TooLarge         fault.Code = "FS_TOO_LARGE"
	PermissionDenied fault.Code = "FS_PERMISSION_DENIED"
	IOError          fault.Code = "FS_IO_ERROR"
	StaleVersion     fault.Code = "FS_STALE_VERSION"
	NotObserved      fault.Code = "FS_NOT_OBSERVED"
	AmbiguousEdit    fault.Code = "FS_AMBIGUOUS_EDIT"
	EditNotFound     fault.Code = "FS_EDIT_NOT_FOUND"
	Aborted          fault.Code = "FS_ABORTED"
	SandboxDenied    fault.Code = "FS_SANDBOX_DENIED"
)

// FS is a tree of files. A method that takes a policy enforces it. Values are
// compared to tell whether two agents share their files, so implement it on a pointer.
type FS interface {
	// Resolve follows the links in a path, which need not exist and, if
	// relative, starts from cwd. A leading ~ is the user's home.
	Resolve(ctx context.Context, cwd, path string) (Target, error)
	// Stat describes what an absolute path leads to.
	Stat(ctx context.Context, path string) (Info, error)
	// List returns the entries of a directory, sorted by name.
	List(ctx context.Context, policy sandbox.Policy, dir Target) ([]Entry, error)
	// Open opens a regular file.
	Open(ctx context.Context, policy sandbox.Policy, file Target) (io.ReadCloser, Info, error)
	// Update atomically replaces or creates a file, and its directory. Checking
	// the guard, calling change and writing are one critical section.
	Update(ctx context.Context, policy sandbox.Policy, file Target, guard Guard, change Change) (Version, error)
	// Remove removes a file or an empty directory. If the key names a link, as
	// that of [ResolveEntry] may, it removes the link.
	Remove(ctx context.Context, policy sandbox.Policy, target Target) error
	// Glob finds files, least recently changed first.
	Glob(ctx context.Context, policy sandbox.Policy, query Query) (Found[string], error)
	// Grep finds the lines that match a regular expression, in order of path. It
	// leaves out binary files.
	Grep(ctx context.Context, policy sandbox.Policy, query Query, expression string) (Found[Match], error)
}

// Guesser is an [FS] on another machine, where Resolve costs a round trip.
type Guesser interface {
	// Guess returns what Resolve probably would. A target that was guessed wrong cannot be opened or updated.
	Guess(cwd, path string) (_ Target, ok bool)
}

// Target is a resolved path.
type Target struct {
	Key  string // Key is the same for every path that leads to it.
	Path string // Path is absolute, and as close as can be to how the caller spelt it.
}

// Version differs after any change to a file, or to the names in a directory.
// No two files have the same one. That of a missing file is empty.
type Version string

// Info describes a file or directory.
type Info struct {
	IsDir   bool
	Size    int64
	Version Version

	ModifiedMs int64  // It counts from 1970, and is zero if the world does not know it.
	Mode       uint32 // It has the kind and the permissions as stat(2) gives them, or is zero likewise.
}

// Entry is a name in a directory.
type Entry struct {
	Name   string
	IsDir  bool // A link to a directory is not one.
	IsLink bool
}

// Guard is the condition of an update. The zero value is none.
type Guard struct {
	IfAbsent  bool    // IfAbsent fails with NotObserved if the file exists.
	IfVersion Version // IfVersion fails with StaleVersion if the file has another.
}

// Change gives a file's new content. The old content is nil if there is no file. On another
// machine it may be called more than once, and with what the guard leads one to expect.
type Change func(old io.Reader, size int64) (string, error)

// How tools consult and inform a policy on what an agent has seen, in its scope.
const (
	WriteIntent cordis.Waterfall[Access, Guard] = "fs/write-intent"
	EditIntent  cordis.Waterfall[Access, Guard] = "fs/edit-intent"
	Observed    cordis.Emit[Observation]        = "fs/observed"
	// LastSeen is answered with the text of the agent's latest observation, if that was kept.
	LastSeen cordis.Bail[Access, string] = "fs/last-seen"
)

// Access is a tool's use of a file.
type Access struct {
	Agent *agent.Agent // Agent is nil when no agent is calling.
	Target
}

// MaxObservedBytes bounds [Observation.Text].
const MaxObservedBytes = 512 << 10

// Observation is what a tool found or left at a target.
type Observation struct {
	Access
	Version Version
	Wrote   bool
	Text    *string // Text is the whole file. It is nil above [MaxObservedBytes], or if it is unknown.
}
