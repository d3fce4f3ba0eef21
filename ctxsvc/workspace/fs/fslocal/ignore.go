package fslocal

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal/gitignore"
)

// maxGitFileBytes is enough for the index of some two million files.
const maxGitFileBytes = 256 << 20

// ignoresAt returns what git ignores in the root of a search, or in a directory above it.
func (s *search) ignoresAt(ctx context.Context, dir string) *gitignore.Scope {
	holds := func(name string) (exists, regular bool) {
		info, err := os.Lstat(filepath.Join(dir, name))
		return err == nil, err == nil && info.Mode().IsRegular()
	}
	if dir == "/" {
		read := func(path string) (string, bool) { return s.readGitFile(ctx, path) }
		return gitignore.Top(gitignore.System{Env: s.files.env, Read: read}, holds)
	}
	return s.ignoresAt(ctx, filepath.Dir(dir)).Enter(filepath.Base(dir), dir == s.Root.Key, holds)
}

// ignoresIn returns what git ignores in a subdirectory that has been listed.
func (s *search) ignoresIn(e entry, listed []os.DirEntry) *gitignore.Scope {
	return e.parent.ignores.Enter(e.name, s.spellsOut(e), func(name string) (exists, regular bool) {
		i := slices.IndexFunc(listed, func(item os.DirEntry) bool { return item.Name() == name })
		return i >= 0, i >= 0 && listed[i].Type().IsRegular()
	})
}

// readGitFile keeps to the policy, because a repository's config can name any file.
func (s *search) readGitFile(ctx context.Context, path string) (content string, ok bool) {
	target, err := s.files.Resolve(ctx, "/", path)
	if err != nil {
		return "", false
	}
	file, info, err := s.files.Open(ctx, s.policy, target)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info.Size > maxGitFileBytes {
		return "", false
	}
	var text strings.Builder
	text.Grow(int(info.Size))
	_, err = io.CopyN(&text, file, info.Size)
	return text.String(), err == nil
}
