package local

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
)

// mount is what bubblewrap puts at a path. Of two, the greater wins.
type mount int

const (
	writable mount = iota + 1
	readable
	link     // a copy of a link, in an emptied directory
	emptied  // an empty read-only directory
	unopened // a file that cannot be opened
	devices
	processes
)

type mounts map[string]mount

func (m mounts) add(path string, kind mount) { m[path] = max(m[path], kind) }

func planMounts(policy sandbox.Policy) mounts {
	m := mounts{"/": readable, "/dev": devices, "/proc": processes}
	if policy.CanWrite("/") {
		m["/"] = writable
	}
	for _, root := range policy.Writable {
		if policy.CanWrite(root) {
			m.add(root, writable)
			m.pinParents(policy, root)
		}
	}
	for _, path := range exposed(policy) {
		m.protect(policy, path)
	}
	for _, path := range policy.Hidden {
		m.hide(policy, path)
	}
	return m
}

// exposed lists the protected and hidden paths that lie in writable directories.
func exposed(policy sandbox.Policy) []string {
	return slices.DeleteFunc(slices.Concat(policy.Protected, policy.Hidden), func(path string) bool { return !policy.CanWrite(filepath.Dir(path)) })
}

// pinParents makes mount points of the directories above path, which keeps them
// from being renamed.
func (m mounts) pinParents(policy sandbox.Policy, path string) {
	for dir := filepath.Dir(path); dir != "/" && policy.CanWrite(dir); dir = filepath.Dir(dir) {
		m.add(dir, writable)
	}
}

// protect mounts path read-only. Nothing can be mounted on a link or on what does
// not exist, so then the directory above takes no new or changed names.
func (m mounts) protect(policy sandbox.Policy, path string) {
	at := path
	for at != "/" && !mountable(at) {
		at = filepath.Dir(at)
	}
	m.add(at, readable)
	m.pinParents(policy, at)
	if at == path {
		return
	}
	entries, _ := os.ReadDir(at)
	for _, entry := range entries {
		if sibling := filepath.Join(at, entry.Name()); entry.Type() != fs.ModeSymlink && policy.CanWrite(sibling) {
			m.add(sibling, writable)
		}
	}
}

func mountable(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() != fs.ModeSymlink
}

// hide rebuilds a protected directory without path. Covering the file alone would
// not do, since the cover falls off when the file is replaced.
func (m mounts) hide(policy sandbox.Policy, path string) {
	dir := filepath.Dir(path)
	if m[dir] == emptied || !policy.CanRead(dir) || !mountable(dir) {
		return
	}
	if !sandbox.Within(dir, policy.Protected...) {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			m.add(path, emptied)
		} else if err == nil && info.Mode().IsRegular() {
			m.add(path, unopened)
		}
		return
	}
	m.add(dir, emptied)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch sibling := filepath.Join(dir, entry.Name()); {
		case !policy.CanRead(sibling):
		case entry.Type() == fs.ModeSymlink:
			m.add(sibling, link)
		default:
			m.add(sibling, readable)
		}
	}
}

// paths puts each directory before what it holds.
func (m mounts) paths() []string { return slices.Sorted(maps.Keys(m)) }

func (m mounts) args() []string {
	args := []string{"--unshare-pid"}
	var seal []string
	for _, path := range m.paths() {
		switch m[path] {
		case writable:
			args = append(args, "--bind-try", path, path)
		case readable:
			if m[filepath.Dir(path)] == emptied { // if it has just gone, it is simply not shown
				args = append(args, "--ro-bind-try", path, path)
			} else {
				args = append(args, "--ro-bind", path, path)
			}
		case link:
			if target, err := os.Readlink(path); err == nil {
				args = append(args, "--symlink", target, path)
			}
		case emptied:
			args, seal = append(args, "--tmpfs", path), append(seal, "--remount-ro", path)
		case unopened:
			args = append(args, "--ro-bind", os.DevNull, path)
		case devices:
			args, seal = append(args, "--dev", path), append(seal, "--remount-ro", path)
			if slices.Contains(slices.Collect(maps.Values(m)), writable) {
				args = append(args, "--tmpfs", "/dev/shm")
			}
		case processes:
			args = append(args, "--proc", path)
		}
	}
	return append(args, seal...)
}
