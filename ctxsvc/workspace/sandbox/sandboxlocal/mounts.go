package sandboxlocal

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// mount is what bubblewrap puts at a path. Of two, the greater wins.
type mount int

const (
	writable mount = iota + 1
	shown          // It is read-only, and simply left out if it has just gone.
	readOnly
	link    // It is a copy of a link, in an emptied directory.
	emptied // It is an empty read-only directory.
	covered // It is a file with another in its place.
	devices
	processes
)

// mountPlan is a policy in bubblewrap's terms.
//
// A mount falls off when a program outside replaces what it covers, as an editor
// does with a file. So dsh's own files are guarded by a mount on their directory.
// Other programs' files lie in the user's home, which is not frozen for them.
type mountPlan struct {
	policy sandbox.Policy
	mounts map[string]mount
}

func planMounts(policy sandbox.Policy) mountPlan {
	p := mountPlan{policy, map[string]mount{"/": readOnly, "/dev": devices, "/proc": processes}}
	if policy.CanWrite("/") {
		p.mounts["/"] = writable
	}
	for _, root := range policy.Writable {
		if policy.CanWrite(root) {
			p.add(root, writable)
			p.pinParents(root)
		}
	}
	for _, path := range exposed(policy) {
		if slices.Contains(policy.Credentials, path) {
			p.pinParents(path)
		} else {
			p.protect(path)
		}
	}
	for _, path := range policy.Sealed {
		if policy.CanWrite(path) {
			p.add(path, shown)
		}
	}
	for _, path := range policy.Hidden {
		p.hide(path)
	}
	for _, path := range policy.Readable {
		if _, err := os.Lstat(path); err == nil {
			p.add(path, shown)
		}
	}
	return p
}

func (p mountPlan) add(path string, kind mount) { p.mounts[path] = max(p.mounts[path], kind) }

// exposed lists the protected and hidden paths that lie in writable directories.
func exposed(policy sandbox.Policy) []string {
	return slices.DeleteFunc(policy.Guarded(), func(path string) bool { return !policy.CanWrite(filepath.Dir(path)) })
}

// mountsFreeze reports whether a writable directory is made read-only for the sake of something in it.
func mountsFreeze(policy sandbox.Policy, dir string) bool {
	return slices.ContainsFunc(exposed(policy), func(path string) bool {
		return nearestDir(path) == dir && !slices.Contains(policy.Credentials, path)
	})
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// nearestDir returns path if it is a directory, and otherwise the nearest one above.
func nearestDir(path string) string {
	for path != "/" && !isDir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// pinParents makes mount points of the directories above path, which keeps them
// from being renamed.
func (p mountPlan) pinParents(path string) {
	for dir := filepath.Dir(path); dir != "/" && p.policy.CanWrite(dir); dir = filepath.Dir(dir) {
		p.add(dir, writable)
	}
}

// protect makes path read-only. Unless it is a directory, the one above takes no new
// or changed names, though what else that holds stays writable.
func (p mountPlan) protect(path string) {
	dir := nearestDir(path)
	p.add(dir, readOnly)
	p.pinParents(dir)
	if dir == path {
		return
	}
	for _, entry := range p.entries(dir) {
		if sibling := filepath.Join(dir, entry.Name()); entry.Type() != fs.ModeSymlink && p.policy.CanWrite(sibling) {
			p.add(sibling, writable)
		}
	}
}

// hide covers a directory or a credential of another program. For anything else it rebuilds the
// directory above without path.
func (p mountPlan) hide(path string) {
	dir := filepath.Dir(path)
	if p.mounts[dir] == emptied || !p.policy.CanRead(dir) || !isDir(dir) {
		return
	}
	isCredential := slices.Contains(p.policy.Credentials, path)
	if isDir(path) && (isCredential || !sandbox.Within(dir, p.policy.Protected...)) {
		p.add(path, emptied)
		return
	}
	if isCredential {
		p.add(path, covered)
		return
	}
	p.add(dir, emptied)
	for _, entry := range p.entries(dir) {
		switch sibling := filepath.Join(dir, entry.Name()); {
		case !p.policy.CanRead(sibling):
		case entry.Type() == fs.ModeSymlink:
			p.add(sibling, link)
		case p.policy.CanWrite(sibling):
			p.add(sibling, writable)
		default:
			p.add(sibling, shown)
		}
	}
}

// entries lists what a directory keeps when it is frozen or rebuilt. A temporary area
// keeps nothing: it holds thousands of names, and commands get another in its place.
func (p mountPlan) entries(dir string) []fs.DirEntry {
	if dir != p.policy.Workspace && slices.Contains(p.policy.Temporary, dir) && p.policy.CanWrite(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	return entries
}

// cover returns what stands in for a hidden file. A device cannot be opened there, so
// reading it is denied.
func (p mountPlan) cover(path string) string {
	for _, substitute := range p.policy.Substitutes {
		if substitute.Path == path {
			return substitute.Copy
		}
	}
	return os.DevNull
}

// paths puts each directory before what it holds.
func (p mountPlan) paths() []string { return slices.Sorted(maps.Keys(p.mounts)) }

func (p mountPlan) args() []string {
	args := []string{"--unshare-pid"}
	var seal []string
	for _, path := range p.paths() {
		switch p.mounts[path] {
		case writable:
			args = append(args, "--bind-try", path, path)
		case shown:
			args = append(args, "--ro-bind-try", path, path)
		case readOnly:
			args = append(args, "--ro-bind", path, path)
		case link:
			if target, err := os.Readlink(path); err == nil {
				args = append(args, "--symlink", target, path)
			}
		case emptied:
			args, seal = append(args, "--tmpfs", path), append(seal, "--remount-ro", path)
		case covered:
			args = append(args, "--ro-bind", p.cover(path), path)
		case devices:
			args, seal = append(args, "--dev", path), append(seal, "--remount-ro", path)
			if p.policy.Mode == sandbox.WorkspaceWrite {
				args = append(args, "--tmpfs", "/dev/shm")
			}
		case processes:
			args = append(args, "--proc", path)
		}
	}
	return append(args, seal...)
}
