package snapshotlocal

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

func isRacy(item fs.Item, scanned time.Time) bool {
	tick := 20 * time.Millisecond
	if item.Changed%int64(time.Second) == 0 { // The file system keeps whole seconds, or only even ones.
		tick = 2 * time.Second
	}
	return item.Changed > scanned.Add(-tick).UnixNano()
}

func (s *Store) mirrorDir(workspaceTag string) string {
	return filepath.Join(s.Root, "workspaces", workspaceTag)
}

// withMirror brings the mirror of a workspace up to date, and calls use while nobody can change it.
func (s *Store) withMirror(ctx context.Context, policy sandbox.Policy, use func(dir string) error) error {
	dir := s.mirrorDir(snapshot.Tag(policy.Workspace))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := lockOf(dir)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if err := s.refresh(ctx, forReading(policy), dir); err != nil {
		return err
	}
	return use(dir)
}

// lockOf locks the directory itself, so that there is no file to outlive it.
func lockOf(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

func (s *Store) refresh(ctx context.Context, policy sandbox.Policy, dir string) error {
	loaded := make(chan *index, 1)
	go func() { loaded <- s.takeIndex(dir) }()
	scanned := time.Now()
	tree, err := s.scan(ctx, policy)
	x := <-loaded
	if err != nil {
		return err
	}
	same := x.version != 0 && sameSet(tree.LeftOut, x.leftOut)
	var unread []*entry
	for _, item := range tree.Items {
		if was := x.entries[item.Path]; was != nil && was.Item == item && !was.Racy {
			continue
		}
		e := &entry{Item: item}
		if item.Kind == fs.File && item.Size <= s.maxFileBytes() {
			e.Racy, unread = isRacy(item, scanned), append(unread, e)
		}
		same, x.entries[item.Path], x.recent[item.Path] = false, e, true
	}
	if len(x.entries) > len(tree.Items) {
		same = false
		x.keepOnly(tree.Items)
	}
	if !same {
		x.leftOut = tree.LeftOut
		if x.packSize, err = s.pack(ctx, policy, dir, unread); err != nil {
			return err
		}
		if err := x.save(dir); err != nil {
			return err
		}
	}
	s.keepIndex(dir, x)
	return nil
}

// loadMirror empties a mirror that is damaged or wasteful.
func loadMirror(dir string) *index {
	pack, err := os.Stat(filepath.Join(dir, packFile))
	if x, unreadable := loadIndex(dir); err == nil && unreadable == nil && pack.Size() >= x.packSize {
		if x.packSize = pack.Size(); !x.isMostlyGarbage() {
			return x
		}
	}
	for _, name := range []string{indexFile, recentFile, packFile} {
		_ = os.Remove(filepath.Join(dir, name)) // If it cannot be removed, writing the new one says why.
	}
	return &index{entries: map[string]*entry{}, recent: map[string]bool{}}
}

func (s *Store) scan(ctx context.Context, policy sandbox.Policy) (fs.Tree, error) {
	home, _ := filepath.EvalSymlinks(s.Home) // It exists, since the store is in it.
	skips := func(path string) bool {
		name := filepath.Base(path)
		return path == home || name == "node_modules" || name == ".venv" || name == "__pycache__"
	}
	tree, err := s.Files.Scan(ctx, policy, fs.Scan{
		Root: policy.Workspace, MaxItems: s.MaxFiles, Skips: skips, Includes: isLocalSetting,
	})
	if errors.Is(err, fs.TooLarge) {
		return tree, snapshot.TooLarge.Errorf("the workspace has more than %d files", s.MaxFiles)
	} else if err != nil {
		return tree, err
	}
	var size int64
	for _, item := range tree.Items {
		if item.Size <= s.maxFileBytes() {
			size += item.Size
		}
	}
	if size > int64(s.MaxWorkspaceMb)<<20 {
		return tree, snapshot.TooLarge.Errorf("the workspace holds more than %d MiB", s.MaxWorkspaceMb)
	}
	return tree, nil
}

// isLocalSetting matches the ignored files that a person wrote, and that no build can make again.
func isLocalSetting(name string) bool {
	return strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env") || name == ".dev.vars" ||
		strings.HasPrefix(name, "local.") || strings.Contains(name+".", ".local.") || strings.HasSuffix(name, ".tfvars")
}

// pack appends the content of files to a mirror's pack, and returns its size.
func (s *Store) pack(ctx context.Context, policy sandbox.Policy, dir string, files []*entry) (int64, error) {
	pack, err := os.OpenFile(filepath.Join(dir, packFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	size, err := pack.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, errors.Join(err, pack.Close())
	}
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	out := bufio.NewWriterSize(pack, 128<<10)
	var content bytes.Buffer
	err = s.Files.ReadEach(policy, paths, func(i int, file io.Reader, unopened error) error {
		if unopened == nil && s.readInto(&content, file) {
			e := files[i]
			e.Kept, e.Offset, e.Length = true, size, int64(content.Len())
			e.Checksum = crc32.ChecksumIEEE(content.Bytes())
			size += e.Length
			if _, err := content.WriteTo(out); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
	return size, errors.Join(err, out.Flush(), pack.Close())
}

// readInto reports whether a file could be read whole within the limit.
func (s *Store) readInto(content *bytes.Buffer, file io.Reader) bool {
	content.Reset()
	n, err := content.ReadFrom(io.LimitReader(file, s.maxFileBytes()+1))
	return err == nil && n <= s.maxFileBytes()
}

// content returns what a pack holds of a file, if that is sound.
func (e *entry) content(pack io.ReaderAt) (content []byte, kept bool) {
	if !e.Kept {
		return nil, false
	}
	content = make([]byte, e.Length)
	_, err := pack.ReadAt(content, e.Offset)
	return content, err == nil && crc32.ChecksumIEEE(content) == e.Checksum
}

// pathSet holds paths, each of which stands for all that is beneath it too.
type pathSet map[string]bool

func setOf(paths []string) pathSet {
	set := make(pathSet, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}

func (set pathSet) covers(path string) bool {
	for ; len(path) > 1; path = filepath.Dir(path) {
		if set[path] {
			return true
		}
	}
	return false
}

func sameSet(a, b []string) bool { return maps.Equal(setOf(a), setOf(b)) }
