// Package gitdir reads how a git repository is laid out and configured. It never runs
// git, which would run whatever the repository tells it to.
package gitdir

import (
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
)

// MaxFileBytes is the most that is read of a config file or a pointer.
const MaxFileBytes = 1 << 20

// Top returns the nearest directory, from dir upwards, that has a .git.
func Top(dir string) (top string, ok bool) {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir + "/.git"); err == nil {
			return dir, true
		}
	}
	return "", false
}

// Owned returns the directory that commits in a working tree write to. Anyone can write a
// .git file, so one counts only if the directory that it names points back.
func Owned(top string) (dir string, ok bool) {
	dotGit := filepath.Join(top, ".git")
	if info, err := os.Lstat(dotGit); err != nil || info.IsDir() {
		return dotGit, err == nil
	}
	dir = canonical(Pointer(dotGit))
	if dir == "" {
		return "", false
	}
	// The place of a worktree's directory is trusted, and not its commondir, which commands can write.
	parent := filepath.Dir(dir)
	if filepath.Base(parent) == "worktrees" && canonical(Pointer(dir+"/gitdir")) == dotGit {
		_, err := os.Lstat(filepath.Dir(parent) + "/HEAD")
		return filepath.Dir(parent), err == nil && !strings.HasPrefix(dir, top+"/")
	}
	for _, name := range []string{"config", "config.worktree"} {
		for _, entry := range ReadConfig(filepath.Join(dir, name)) {
			if entry.Key() == "core.worktree" && canonical(From(dir, entry.Value)) == top {
				return dir, true
			}
		}
	}
	return "", false
}

func canonical(path string) string {
	if path == "" {
		return ""
	}
	target, _ := filepath.EvalSymlinks(path)
	return target
}

// Pointer returns the path in a .git, commondir or gitdir file, or "" if there is none.
func Pointer(file string) string {
	content, err := ReadFile(file, MaxFileBytes)
	if err != nil {
		return ""
	}
	path, _, _ := strings.Cut(strings.TrimRight(string(content), "\r\n"), "\x00")
	if filepath.Base(file) == ".git" {
		path = strings.TrimPrefix(path, "gitdir: ")
	}
	if path == "" {
		return ""
	}
	return From(filepath.Dir(file), path)
}

// From makes a path absolute. It does not clean it, which would take .. before links.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// Expand returns a path of a config as git reads it: from a user's home, or else from dir.
func Expand(home, dir, path string) string {
	if first, rest, _ := strings.Cut(path, "/"); first == "~" && filepath.IsAbs(home) {
		return home + "/" + rest
	} else if name, ok := strings.CutPrefix(first, "~"); ok {
		if owner, err := user.Lookup(name); err == nil {
			return owner.HomeDir + "/" + rest
		}
	} else if first == "%(prefix)" && filepath.IsAbs(rest) {
		return rest
	}
	return From(dir, path)
}

// ReadFile reads a regular file of at most limit bytes. It never waits for a pipe.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d bytes", path, limit)
	}
	content := make([]byte, info.Size())
	n, err := io.ReadFull(file, content)
	return content[:n], err
}
