package fs

import (
	"context"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// Trees is an [FS] that can copy a directory exactly, with its links and permissions. Every path is
// absolute, and no link in it is ever followed.
type Trees interface {
	// Scan lists what is below a directory, in no order. It fails with [TooLarge] past the limit.
	Scan(ctx context.Context, policy sandbox.Policy, scan Scan) (Tree, error)
	// Describe returns what is at a path, which may be [Absent].
	Describe(policy sandbox.Policy, path string) (Item, error)
	// ReadEach gives use the content of each file in turn, or else why it cannot be opened.
	ReadEach(policy sandbox.Policy, paths []string, use func(index int, content io.Reader, err error) error) error
	// Put makes was into wanted, or fails with [StaleVersion] if it has changed. Only an empty
	// directory can be removed or replaced.
	Put(policy sandbox.Policy, was, wanted Item, content []byte) error
}

// Scan says what to list. Whatever git ignores is left out, as are the directories of version control.
type Scan struct {
	Root     string
	MaxItems int
	// Skips reports whether to leave out a directory. It is called concurrently.
	Skips func(path string) bool
	// Includes, unless it is nil, reports whether to list a file of this name although git ignores it.
	Includes func(name string) bool
}

// Tree is the outcome of a [Scan].
type Tree struct {
	Items []Item
	// LeftOut has the paths that exist, but were not listed or looked into.
	LeftOut []string
}

// Kind is what a name stands for.
type Kind uint8

// The kinds. Special is that of a device, a pipe or a socket.
const (
	Absent Kind = iota
	File
	Directory
	Link
	Special
)

// Item is a name in a tree. The fields after Target are those of a file, and some differ after any change to it.
type Item struct {
	Path        string
	Kind        Kind
	Permissions uint32
	Target      string // of a link

	Size, Inode       int64
	Modified, Changed int64 // Unix nanoseconds; a link has Changed too
}
