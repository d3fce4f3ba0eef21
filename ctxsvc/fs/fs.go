// Package fs defines the files that agents work on. Tools reach them only through
// this service, so replacing its provider moves every tool together.
package fs

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the service.
const Key cordis.Key[FS] = "fs"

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

// FS is a tree of files. A method that takes a policy enforces it.
type FS interface {
	Searcher
	// Resolve follows the links in a path, which need not exist and, if
	// relative, starts from cwd.
	Resolve(cwd, path string) (Target, error)
	// Stat describes what an absolute path leads to.
	Stat(path string) (Info, error)
	// List returns the sorted names in a directory.
	List(policy sandbox.Policy, dir Target) ([]string, error)
	// Open opens a regular file.
	Open(policy sandbox.Policy, file Target) (io.ReadCloser, Info, error)
	// Update atomically replaces or creates a file, and its directory. Checking
	// the guard, calling change and writing are one critical section.
	Update(ctx context.Context, policy sandbox.Policy, file Target, guard Guard, change Change) (Version, error)
	// DiffBasisMaxBytes is the size from which old content is not worth fetching to show a change.
	DiffBasisMaxBytes() int
}

// Target is a resolved path.
type Target struct {
	Key  string // the same for every path that leads to it
	Path string // absolute, as close as can be to how the caller spelt it
}

// Version differs after any change to a file, or to the names in a directory.
// That of a missing file is empty.
type Version string

// Info describes a file or directory.
type Info struct {
	IsDir   bool
	Size    int64
	Version Version
}

// Guard is the condition of an update. The zero value is none.
type Guard struct {
	IfAbsent  bool    // else NotObserved
	IfVersion Version // else StaleVersion
}

// Change gives a file's new content. The old content is nil if there is no file.
type Change func(old io.Reader, size int64) (string, error)

// How tools consult and inform a policy on what an agent has seen, in its scope.
const (
	WriteIntent cordis.Waterfall[Access, Guard] = "fs/write-intent"
	EditIntent  cordis.Waterfall[Access, Guard] = "fs/edit-intent"
	Observed    cordis.Emit[Observation]        = "fs/observed"
)

// Access is a tool's use of a file.
type Access struct {
	Agent *agent.Agent // nil when no agent is calling
	Target
}

// Observation is what a tool found or left at a target.
type Observation struct {
	Access
	Version Version
	Wrote   bool
}

// Locate resolves a path that an agent, which may be nil, gave to a tool.
func Locate(files FS, a *agent.Agent, policy sandbox.Policy, path string) (Target, error) {
	if strings.TrimSpace(path) == "" {
		return Target{}, NotFound.Errorf("the path is blank")
	}
	return files.Resolve(Cwd(a, policy), path)
}

// Cwd returns where the relative paths of an agent, which may be nil, start.
func Cwd(a *agent.Agent, policy sandbox.Policy) string {
	if a == nil || a.Cwd() == "" {
		return policy.Workspace
	}
	return a.Cwd()
}

// Abs makes a path from a config absolute, starting from dir.
func Abs(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ProjectRoot returns the nearest directory, from cwd upwards, that holds one of
// the markers, or else cwd.
func ProjectRoot(files FS, cwd string, markers ...string) string {
	for dir := cwd; ; dir = filepath.Dir(dir) {
		for _, marker := range markers {
			if _, err := files.Stat(filepath.Join(dir, marker)); err == nil {
				return dir
			}
		}
		if dir == filepath.Dir(dir) {
			return cwd
		}
	}
}

// ReadUnasked reads a file that goes into a prompt though nobody named it, with LF
// line ends. A cloned repository can link such a file to anything, so secrets are
// out of its reach in every mode.
func ReadUnasked(files FS, policy sandbox.Policy, path string, maxBytes int64) (string, error) {
	target, err := files.Resolve("", path)
	if err != nil {
		return "", err
	}
	policy.Mode, policy.Readable = sandbox.ReadOnly, nil // what it reads may be kept for other agents
	file, info, err := files.Open(policy, target)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size > maxBytes {
		return "", TooLarge.Errorf("%s is larger than %d bytes", path, maxBytes)
	}
	data, err := text.Read(file)
	return strings.ToValidUTF8(strings.ReplaceAll(string(data), "\r\n", "\n"), "\uFFFD"), err
}
