package owned

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Right lets sessions work in a directory, or one within it, in a sandbox mode or a narrower one.
type Right struct {
	Mode sandbox.Mode
	Dir  string // It is absolute, starts with ~/, or starts at the launch directory.
}

// place returns where a directory leads, and the widest mode that the rights give there.
func (s *Sessions) place(ctx context.Context, dir string) (resolved string, widest sandbox.Mode, _ error) {
	here, err := world.Require(s.c, nil, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return "", "", fmt.Errorf("a plugin's sessions need the rows that confine them: %w", err)
	}
	start, err := here.Files.Resolve(ctx, "", here.Policies.Resolve(nil).Workspace)
	if err != nil {
		return "", "", err
	}
	resolve := func(dir string) (spelt, target string, _ error) {
		dir, err := fs.ExpandHome(here.UserHome, dir)
		if err != nil {
			return "", "", err
		}
		spelt = filepath.Clean(fs.Abs(start.Key, dir))
		found, err := here.Files.Resolve(ctx, "", spelt)
		return spelt, found.Key, err
	}
	if _, resolved, err = resolve(cmp.Or(dir, s.Rights[0].Dir)); err != nil {
		return "", "", err
	}
	for _, right := range s.Rights {
		spelt, granted, err := resolve(right.Dir)
		if sandbox.Within(spelt, start.Key) { // A cloned repository can put a link anywhere in the workspace.
			granted = spelt
		}
		if err == nil && sandbox.Within(resolved, granted) && right.Mode.WiderThan(widest) {
			widest = right.Mode
		}
	}
	if widest == "" {
		return "", "", wasm.Denied.Errorf("a session in %s, or wherever a link in it leads, needs a grant: "+
			"add one such as `agents:read-only@%[1]s` to the plugin's row", cmp.Or(dir, s.Rights[0].Dir))
	}
	if commands, ok := shell.Key.Get(s.c); ok && !commands.Confines() && widest != sandbox.FullAccess {
		return "", "", wasm.Denied.Errorf("this profile's shell confines nothing, so it cannot enforce %s", widest)
	}
	if found, err := here.Files.Stat(ctx, resolved); err != nil || !found.IsDir {
		return "", "", fmt.Errorf("a session cannot work in %s, which is not a directory", resolved)
	}
	return resolved, widest, nil
}

// confine takes from a session whatever is beyond the rights. A person may have widened it, or the grants narrowed.
func (s *Sessions) confine(tx *session.Tx, widest sandbox.Mode) error {
	if last, ok := sandbox.ModeSet.LastIn(tx); !ok || last.Mode.WiderThan(widest) {
		if _, err := sandbox.ModeSet.Add(tx, sandbox.ModeChange{Mode: widest}); err != nil {
			return err
		}
	}
	policy := approval.Never // This also keeps the rules that a person has agreed to from widening anything.
	if s.Approves {
		policy = approval.Ask
	}
	if last, _ := approval.PolicySet.LastIn(tx); last.Policy == policy {
		return nil
	}
	_, err := approval.PolicySet.Add(tx, approval.PolicyChange{Policy: policy})
	return err
}
