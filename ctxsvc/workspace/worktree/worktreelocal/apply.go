package worktreelocal

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

//go:embed rollback.sh
var rollbackFunctions string

// apply makes changes whole or not at all. It first saves both sides of each, with a script that
// takes them back unless the merge's record exists. A shell waits to run that script when this
// function returns or dsh dies, and holds the pool's lock until it has.
func (r *repo) apply(lock poolLock, changes []change, staged, record string) error {
	dir := lock.pool.pending()
	if err := r.save(changes, staged, dir); err != nil {
		return errors.Join(err, removeAll(dir))
	}
	if err := r.writeRollback(changes, dir, record); err != nil {
		return errors.Join(err, removeAll(dir))
	}
	shell := lock.rollback()
	alive, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return errors.Join(err, removeAll(dir))
	}
	for i, c := range changes {
		if err = r.put(c, filepath.Join(dir, "new", strconv.Itoa(i))); err != nil {
			err = fmt.Errorf("cannot change %s: %w", c.name, err)
			break
		}
	}
	if err == nil {
		err = os.WriteFile(record, nil, 0o600)
	}
	alive.Close()
	if failure := shell.Wait(); err != nil && failure != nil {
		return errors.Join(err, errNotTakenBack(dir, failure))
	}
	return errors.Join(err, removeAll(dir))
}

// pending is the directory of the merge that is being applied.
func (p *pool) pending() string { return p.state + "/pending" }

func errNotTakenBack(dir string, cause error) error {
	return fmt.Errorf("an unfinished merge could not be taken back, and the old files are in %s: %w", dir, cause)
}

// rollback returns the shell that runs the script once its input ends.
func (l poolLock) rollback() *exec.Cmd {
	shell := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; . ./rollback`)
	shell.Dir, shell.Env = l.pool.pending(), []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin", "LC_ALL=C"}
	shell.ExtraFiles, shell.SysProcAttr = []*os.File{l.file}, &syscall.SysProcAttr{Setsid: true}
	return shell
}

// recover takes back a merge whose shell was killed along with dsh.
func (l poolLock) recover() error {
	dir := l.pool.pending()
	if exists(dir + "/rollback") {
		if err := l.rollback().Run(); err != nil {
			return errNotTakenBack(dir, err)
		}
	}
	return removeAll(dir)
}

// save copies both sides of each change to dir.
func (r *repo) save(changes []change, staged, dir string) error {
	if err := errors.Join(os.MkdirAll(dir+"/old", 0o700), os.MkdirAll(dir+"/new", 0o700)); err != nil {
		return err
	}
	isOld := func(c change) bool { return c.was.Kind == fs.File || c.was.Kind == fs.Link }
	isNew := func(c change) bool { return c.newMode != absentMode }
	return errors.Join(saveSide(changes, isOld, r.top, dir+"/old"), saveSide(changes, isNew, staged, dir+"/new"))
}

func saveSide(changes []change, has func(change) bool, source, target string) error {
	from, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer to.Close()
	for i, c := range changes {
		if !has(c) {
			continue
		}
		if link, notLink := from.Readlink(c.name); notLink == nil {
			err = to.Symlink(link, strconv.Itoa(i))
		} else {
			err = copyFile(from, c.name, to, strconv.Itoa(i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *repo) writeRollback(changes []change, dir, record string) error {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	var script strings.Builder
	fmt.Fprintf(&script, "[ -e %s ] && exit\nworkspace=%s\n%s", quote(record), quote(r.parent.Workspace), rollbackFunctions)
	for i, c := range slices.Backward(changes) {
		fmt.Fprintf(&script, "undo %d %s\n", i, quote(c.was.Path))
	}
	script.WriteString("[ $failed = 0 ] && rm rollback\n")
	if err := os.WriteFile(dir+"/draft", []byte(script.String()), 0o600); err != nil {
		return err
	}
	return os.Rename(dir+"/draft", dir+"/rollback")
}

// put makes one change. The file's new side, if it has one, is at source.
func (r *repo) put(c change, source string) error {
	if c.was.Kind == fs.Directory && !exists(c.was.Path) { // The removals have emptied it.
		c.was = fs.Item{Path: c.was.Path}
	}
	if c.newMode == absentMode {
		defer r.removeEmpty(filepath.Dir(c.was.Path))
		return r.files.Put(r.parent, c.was, fs.Item{}, nil)
	}
	if target := readlink(source); target != "" {
		return r.files.Put(r.parent, c.was, fs.Item{Kind: fs.Link, Target: target}, nil)
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	wanted := fs.Item{Kind: fs.File, Permissions: c.permissions(uint32(info.Mode().Perm()))}
	return r.files.Put(r.parent, c.was, wanted, content)
}

// permissions keeps those of a file that exists, but for a change to whether it is executable.
func (c change) permissions(ofNewFile uint32) uint32 {
	old := c.was.Permissions
	switch {
	case c.was.Kind != fs.File:
		return ofNewFile
	case c.oldMode == c.newMode:
		return old
	case c.newMode == executableMode:
		return old | old&0o444>>2
	}
	return old &^ 0o111
}

// removeEmpty removes a directory that is empty, and those above it that then are, as git does.
func (r *repo) removeEmpty(dir string) {
	for ; dir != r.top && !sandbox.Within(r.parent.Workspace, dir); dir = filepath.Dir(dir) {
		item, err := r.files.Describe(r.parent, dir)
		if err != nil || item.Kind != fs.Directory || r.files.Put(r.parent, item, fs.Item{}, nil) != nil {
			return
		}
	}
}
