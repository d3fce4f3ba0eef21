package worktreelocal

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// maxScriptBytes bounds the files in which the parent's path is looked for.
const maxScriptBytes = 256 << 10

// copyIgnored makes the slot's untracked files the parent's ignored ones, so that the child can
// build. They are copies: through a link, an install would change the parent's.
func (s *slot) copyIgnored(ctx context.Context, ignored []string) (omitted []string, _ error) {
	leftovers, err := s.git().list(ctx, "ls-files", "-z", "--others", "--directory")
	if err != nil {
		return nil, err
	}
	wanted, omitted := s.repo.chooseIgnored(ignored)
	kept := map[string]bool{}
	for _, path := range leftovers {
		path = strings.TrimSuffix(path, "/")
		if _, kept[path] = slices.BinarySearch(wanted, path); !kept[path] {
			err = errors.Join(err, removeAll(filepath.Join(s.root, path)))
		}
	}
	if err != nil {
		return nil, err
	}
	from, err := os.OpenRoot(s.repo.top)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := os.OpenRoot(s.root)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	for _, path := range wanted {
		if _, err := to.Lstat(path); err == nil && !kept[path] { // The base tracks it.
			continue
		}
		if err := to.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		if err := s.mirror(ctx, from, to, path); err != nil {
			return nil, err
		}
	}
	return omitted, nil
}

// chooseIgnored returns sorted paths, of which none is inside another.
func (r *repo) chooseIgnored(ignored []string) (wanted, omitted []string) {
	ignored = slices.Sorted(slices.Values(ignored))
	for i := 0; i < len(ignored); i++ {
		path := strings.TrimSuffix(ignored[i], "/")
		// Git lists both a directory that holds only ignored files, and what it holds.
		if i+1 < len(ignored) && strings.HasPrefix(ignored[i+1], path+"/") {
			continue
		}
		full := filepath.Join(r.top, path)
		isDependency := slices.Contains(r.Dependencies, filepath.Base(path)) || exists(full+"/pyvenv.cfg")
		if isDependency || fitsIn(full, int64(r.MaxIgnoredMb)<<20) {
			wanted = append(wanted, path)
		} else {
			omitted = append(omitted, path)
		}
	}
	slices.Sort(wanted)
	return wanted, omitted
}

func fitsIn(path string, room int64) bool {
	const block = 4096 // Many small files cost as much as a large one.
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			room -= max(info.Size(), block)
		}
		if room < 0 {
			return filepath.SkipAll
		}
		return nil
	})
	return room >= 0
}

func looksLike(source, copied fs.FileInfo) bool {
	return source.Mode() == copied.Mode() && source.Size() == copied.Size() && source.ModTime().Equal(copied.ModTime())
}

func isUntouchedCopy(source, copied string) bool {
	original, err := os.Lstat(source)
	if err != nil {
		return false
	}
	own, err := os.Lstat(copied)
	if err != nil || !own.Mode().IsRegular() || !looksLike(original, own) {
		return false
	}
	theirs, theirsErr := os.ReadFile(source)
	ours, oursErr := os.ReadFile(copied)
	return theirsErr == nil && oursErr == nil && bytes.Equal(theirs, ours)
}

// mirror makes a name in one directory what it is in another, and leaves alone what already is.
// It passes over what cannot be read, and what goes away meanwhile.
func (s *slot) mirror(ctx context.Context, from, to *os.Root, name string) error {
	path := filepath.Join(from.Name(), name)
	source, err := from.Lstat(name)
	if err != nil || !s.repo.copies(path) {
		return removeAll(filepath.Join(to.Name(), name))
	}
	if copied, err := to.Lstat(name); err == nil && (!source.IsDir() || !copied.IsDir()) {
		if looksLike(source, copied) && source.Mode().IsRegular() {
			return nil
		}
		if err := removeAll(filepath.Join(to.Name(), name)); err != nil {
			return err
		}
	}
	switch {
	case source.IsDir():
		err = s.mirrorDir(ctx, from, to, name)
	case source.Mode().Type() == fs.ModeSymlink:
		err = s.mirrorLink(from, to, name)
	case source.Mode().IsRegular() && namesItsPlace(path) && source.Size() <= maxScriptBytes:
		err = s.relocate(from, to, name, source.Mode())
	case source.Mode().IsRegular():
		err = copyFile(from, name, to, name)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func (s *slot) mirrorDir(ctx context.Context, from, to *os.Root, name string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := to.Mkdir(name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	from, wanted, err := openDir(from, name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, present, err := openDir(to, name)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(wanted, present...)))) {
		if err := s.mirror(ctx, from, to, name); err != nil {
			return err
		}
	}
	return nil
}

func openDir(parent *os.Root, name string) (_ *os.Root, names []string, _ error) {
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return nil, nil, err
	}
	listing, err := dir.Open(".")
	if err == nil {
		defer listing.Close()
		names, err = listing.Readdirnames(0)
	}
	if err != nil {
		return nil, nil, errors.Join(err, dir.Close())
	}
	return dir, names, nil
}

// mirrorLink has a link into the parent's files lead into the copy, and one out of them lead where it did.
func (s *slot) mirrorLink(from, to *os.Root, name string) error {
	target, err := from.Readlink(name)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(target) {
		if absolute := filepath.Join(from.Name(), filepath.Dir(name), target); !sandbox.Within(absolute, s.repo.top) {
			target = absolute
		}
	} else if sandbox.Within(target, s.repo.top) {
		target = s.root + target[len(s.repo.top):]
	}
	return to.Symlink(target, name)
}

// namesItsPlace matches the files in which installers write absolute paths. Left as they are, a
// virtual environment's pip would install into the parent's, and its tests import the parent's code.
func namesItsPlace(path string) bool {
	dir, name := filepath.Base(filepath.Dir(path)), filepath.Base(path)
	switch dir {
	case "bin", ".bin":
		return true
	case "site-packages":
		return strings.HasSuffix(name, ".pth") || strings.HasSuffix(name, ".egg-link") || strings.HasPrefix(name, "__editable__")
	}
	return name == "pyvenv.cfg"
}

func (s *slot) relocate(from, to *os.Root, name string, mode fs.FileMode) error {
	content, err := from.ReadFile(name)
	if err != nil {
		return err
	}
	if !bytes.Contains(content, []byte{0}) {
		var pairs []string
		for _, end := range []string{"/", "\n", `"`, "'"} {
			pairs = append(pairs, s.repo.top+end, s.root+end)
		}
		moved := strings.NewReplacer(pairs...).Replace(string(content) + "\n") // The path may end the file.
		content = []byte(strings.TrimSuffix(moved, "\n"))
	}
	return to.WriteFile(name, content, mode.Perm())
}
