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
	from, err := locate(ctx, guest, move.From, naming)
	if err != nil {
		return none, err
	}
	to, err := locate(ctx, guest, move.To, naming) // A link there is replaced, and not followed.
	if err != nil {
		return none, err
	}
	mover, ok := from.files.(fs.Mover)
	if !ok {
		return none, wire.NotLocal.Errorf("%s is in a workspace whose files cannot be renamed", move.From)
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
	err = mover.Rename(ctx, both, from.target, to.target)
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
	item, err := mover.Describe(from.policy, from.target.Key)
	if err != nil {
		return err
	}
	// Each name here is the rest of a path, after that of what moves.
	below := []fs.Entry{{IsDir: item.Kind == fs.Directory, IsLink: item.Kind == fs.Link}}
	for i := 0; i < len(below); i++ {
		moved, rest := below[i], below[i].Name
		old, newKey := fs.Target{Key: from.target.Key + rest, Path: move.From + rest}, to.target.Key+rest
		if err := cmp.Or(ctx.Err(), checkLimits(from.agents, old.Key, old.Path, naming),
			checkLimits(to.agents, newKey, move.To+rest, writing)); err != nil {
			return err
		}
		if moved.IsLink && to.resolver.leadsToGrant(guest, mover, newKey) {
			return wasm.Denied.Errorf("a link at %s would change which directory is granted", move.To+rest)
		}
		if !moved.IsDir {
			continue
		}
		entries, err := from.files.List(ctx, from.policy, old)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			entry.Name = rest + "/" + entry.Name
			below = append(below, entry)
		}
		if len(below) > maxDirEntries {
			return wire.OverLimit.Errorf("%s has over %d entries", move.From, maxDirEntries)
		}
	}
	return nil
}

// leadsToGrant reports whether a name is on the way to a directory that the guest is granted.
func (r resolver) leadsToGrant(guest wasm.Caller, files fs.Mover, key string) (isPassed bool) {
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

// renameError ends with the system's name for a fault, by which programs tell what to try next.
func renameError(move wire.FileMove, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return fileError(move.From, err)
	case errno == syscall.ENOENT:
		return wire.NoSuchFile.Errorf("%s does not exist", move.From)
	}
	return fmt.Errorf("cannot rename %s to %s: %w (%s)", move.From, move.To, errno, cmp.Or(fs.ErrnoName(errno), "EIO"))
}
