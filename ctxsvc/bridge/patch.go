package bridge

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func appendFile(ctx context.Context, guest wasm.Caller, file wire.File) (abi.None, error) {
	patch := fs.Patch{Data: file.Data, Append: true, Mode: permissionsOf(cmp.Or(file.Mode, 0o666))}
	return abi.None{}, patchFile(ctx, guest, file.Path, patch)
}

func writeFileAt(ctx context.Context, guest wasm.Caller, part wire.FilePart) (none abi.None, _ error) {
	if err := checkOffset(part.Offset); err != nil {
		return none, err
	}
	return none, patchFile(ctx, guest, part.Path, fs.Patch{Data: part.Data, Offset: part.Offset})
}

// checkOffset keeps a sum with an offset from overflowing.
func checkOffset(offset int64) error {
	if offset < 0 || offset > 1<<40 {
		return wasm.BadMessage.Errorf("an offset must be from 0 to 1 TiB")
	}
	return nil
}

func patchFile(ctx context.Context, guest wasm.Caller, path string, patch fs.Patch) error {
	if len(patch.Data) > maxBodyBytes {
		return errTooMuchToWrite()
	}
	at, err := locate(ctx, guest, path, writing)
	if err != nil {
		return err
	}
	if mover, ok := at.files.(fs.Mover); ok {
		// A program may make a file read-only as it opens it, and write afterwards.
		err := mover.Patch(ctx, at.policy, at.target, patch)
		if !errors.Is(err, fs.HardLinked) && !errors.Is(err, fs.PermissionDenied) {
			return fileError(path, err)
		}
	}
	return fileError(path, at.rewrite(ctx, patch))
}

// rewrite applies a patch to a copy of a file, which takes its place.
func (at place) rewrite(ctx context.Context, patch fs.Patch) error {
	policy := at.policy
	policy.Hidden = at.agents.Hidden // The copy of a hard link to a secret could be read.
	_, err := at.files.Update(ctx, policy, at.target, fs.Guard{}, func(old io.Reader, _ int64) (string, error) {
		content, err := patched(old, patch)
		return string(content), err
	})
	return err
}

func patched(old io.Reader, patch fs.Patch) ([]byte, error) {
	switch {
	case old == nil && patch.Append:
		return patch.Data, nil
	case old == nil:
		return nil, fs.NotFound
	}
	content, err := readBody(old, "the file")
	if err != nil || patch.Append {
		return append(content, patch.Data...), err
	}
	end := patch.Offset + int64(len(patch.Data))
	if end > maxBodyBytes {
		return nil, errTooMuchToWrite()
	}
	content = append(content, make([]byte, max(int(end)-len(content), 0))...)
	copy(content[patch.Offset:], patch.Data)
	return content, nil
}
