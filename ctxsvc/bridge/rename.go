package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func renameFile(ctx context.Context, guest wasm.Caller, move wire.FileMove) (none abi.None, _ error) {
	from, err := locate(ctx, guest, move.From, removing)
	if err != nil {
		return none, err
	}
	to, err := locate(ctx, guest, move.To, removing) // A link there is replaced, and not followed.
	if err != nil {
		return none, err
	}
	mover, ok := from.files.(fs.Mover)
	if !ok {
		return none, wire.NotLocal.Errorf("%s is on another machine, where a plugin cannot rename", move.From)
	}
	if err := cmp.Or(from.checkHeld(move.From), to.checkHeld(move.To)); err != nil {
		return none, err
	}
	if err := checkMoved(ctx, guest, mover, move, from, to); err != nil {
		return none, renameError(move, err)
	}
	// A moved link can make git run files that were harmless under their own names.
	watch := from.agents.Watch()
	both := from.policy
	both.Writable = []string{from.target.Key, to.target.Key}
	err = mover.Rename(both, from.target, to.target)
	if undone := watch.End(); err == nil && len(undone) > 0 {
		return none, wasm.Denied.Errorf("%s", sandbox.UndoneMarker(strings.Join(undone, "; ")))
	}
	return none, renameError(move, err)
}

// checkHeld refuses a directory above a guarded path or the workspace, whose protection goes by their names.
func (at place) checkHeld(path string) error {
	isHeld := func(guarded string) bool { return sandbox.Within(guarded, at.target.Key) }
	if slices.ContainsFunc(append(at.agents.Guarded(), at.agents.Workspace), isHeld) {
		return errOffLimits(path)
	}
	return nil
}

// checkMoved judges all that moves, as a removal of its old name and a write of its new one.
func checkMoved(ctx context.Context, guest wasm.Caller, mover fs.Mover, move wire.FileMove, from, to place) error {
	for i, below := 0, []string{""}; i < len(below); i++ {
		rest := below[i]
		old, newKey := fs.Target{Key: from.target.Key + rest, Path: move.From + rest}, to.target.Key+rest
		item, err := mover.Describe(from.policy, old.Key)
		if err := cmp.Or(err, ctx.Err(), checkLimits(from.agents, old.Key, old.Path, removing),
			checkLimits(to.agents, newKey, move.To+rest, writing)); err != nil {
			return err
		}
		if item.Kind == fs.Link && to.resolver.leadsToGrant(guest, mover, newKey) {
			return wasm.Denied.Errorf("a link at %s would change which directory is granted", move.To+rest)
		}
		if item.Kind != fs.Directory {
			continue
		}
		entries, err := from.files.List(ctx, from.policy, old)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			below = append(below, rest+"/"+entry.Name)
		}
		if len(below) > maxDirEntries {
			return wire.OverLimit.Errorf("%s has over %d entries", move.From, maxDirEntries)
		}
	}
	return nil
}

// leadsToGrant reports whether a name is on the way to a directory that the guest is granted.
func (r resolver) leadsToGrant(guest wasm.Caller, files fs.Trees, key string) (isPassed bool) {
	for _, spelt := range slices.Concat(grantsOf(guest, "read"), grantsOf(guest, "write")) {
		dir, _ := r.absolute(spelt) // A grant that names nothing has no way to it.
		sandbox.Follow(dir, func(step string) string {
			isPassed = isPassed || step == key
			item, _ := files.Describe(sandbox.Policy{Mode: sandbox.ReadOnly}, step) // What cannot be seen is no link.
			return item.Target
		})
	}
	return isPassed
}

var errnoNames = map[syscall.Errno]string{
	syscall.EACCES: "EACCES", syscall.EPERM: "EPERM", syscall.EXDEV: "EXDEV", syscall.EISDIR: "EISDIR",
	syscall.ENOTDIR: "ENOTDIR", syscall.ENOTEMPTY: "ENOTEMPTY", syscall.EEXIST: "EEXIST", syscall.EINVAL: "EINVAL",
}

// renameError ends with the system's name for a fault, by which programs tell what to try next.
func renameError(move wire.FileMove, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return fileError(move.From, err)
	case errno == syscall.ENOENT:
		return wire.NoSuchFile.Errorf("%s does not exist", move.From)
	}
	return fmt.Errorf("cannot rename %s to %s: %w (%s)", move.From, move.To, errno, cmp.Or(errnoNames[errno], "EIO"))
}
