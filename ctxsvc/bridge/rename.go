package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/wire"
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
	if from.isRemote {
		return none, wire.NotLocal.Errorf("%s is on another machine, where a plugin cannot rename", move.From)
	}
	if err := cmp.Or(from.checkHeld(move.From), to.checkHeld(move.To)); err != nil {
		return none, err
	}
	if err := checkMoved(ctx, guest, move, from, to); err != nil {
		return none, renameError(move, err)
	}
	// A moved link can make git run files that were harmless under their own names.
	watch := from.agents.Watch()
	err = from.moveTo(to)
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
func checkMoved(ctx context.Context, guest wasm.Caller, move wire.FileMove, from, to place) error {
	count := 0
	return filepath.WalkDir(from.target.Key, func(oldKey string, entry os.DirEntry, err error) error {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if count++; count > maxDirEntries {
			return wire.OverLimit.Errorf("%s has over %d entries", move.From, maxDirEntries)
		}
		rest := strings.TrimPrefix(oldKey, from.target.Key)
		newKey := to.target.Key + rest
		if entry.Type() == os.ModeSymlink && to.resolver.leadsToGrant(guest, newKey) {
			return wasm.Denied.Errorf("a link at %s would change which directory is granted", move.To+rest)
		}
		return cmp.Or(checkLimits(from.agents, oldKey, move.From+rest, removing),
			checkLimits(to.agents, newKey, move.To+rest, writing))
	})
}

// leadsToGrant reports whether a name on this machine is on the way to a directory that the guest is granted.
func (r resolver) leadsToGrant(guest wasm.Caller, key string) (isPassed bool) {
	for _, spelt := range slices.Concat(grantsOf(guest, "read"), grantsOf(guest, "write")) {
		dir, _ := r.absolute(spelt) // A grant that names nothing has no way to it.
		sandbox.Follow(dir, func(step string) string {
			isPassed = isPassed || step == key
			to, _ := os.Readlink(step) // It fails for what is no link.
			return to
		})
	}
	return isPassed
}

// renameError ends with the system's name for a fault, by which programs tell what to try next.
func renameError(move wire.FileMove, err error) error {
	errno, ok := errors.AsType[unix.Errno](err)
	switch {
	case !ok:
		return fileError(move.From, err)
	case errno == unix.ENOENT:
		return wire.NoSuchFile.Errorf("%s does not exist", move.From)
	}
	return fmt.Errorf("cannot rename %s to %s: %w (%s)", move.From, move.To, errno, unix.ErrnoName(errno))
}
