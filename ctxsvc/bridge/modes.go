package bridge

import (
	"context"
	"errors"
	"io"
	iofs "io/fs"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const usualUmask = 0o022

// permissionsOf leaves out the bits, such as setuid, that a guest may not set.
func permissionsOf(mode int) uint32 { return uint32(mode) & uint32(iofs.ModePerm) }

func errNoModes(path string) error {
	return wire.NotLocal.Errorf("%s is in a workspace whose files cannot be given a mode", path)
}

// create writes a new file that has its mode from the start. [iofs.ErrExist] leaves the file to an ordinary write.
func (at place) create(ctx context.Context, file wire.File) error {
	if _, err := at.files.Stat(ctx, at.target.Key); err == nil {
		return iofs.ErrExist
	}
	mode := permissionsOf(file.Mode)
	if mover, ok := at.files.(fs.Mover); ok {
		return mover.Create(ctx, at.policy, at.target, file.Data, mode)
	}
	if mode|usualUmask == 0o666 {
		return iofs.ErrExist // That is the mode of an ordinary write.
	}
	return errNoModes(file.Path)
}

func makeDir(ctx context.Context, guest wasm.Caller, dir wire.FileMode) (made int, _ error) {
	at, err := locate(ctx, guest, dir.Path, naming)
	if err != nil {
		return 0, err
	}
	mode := permissionsOf(dir.Mode)
	if mover, ok := at.files.(fs.Mover); ok {
		made, err := mover.MakeDir(ctx, at.policy, at.target, mode)
		return made, fileError(dir.Path, err)
	}
	if mode|usualUmask != 0o777 {
		return 0, errNoModes(dir.Path)
	}
	return 1, fileError(dir.Path, at.makeDirByWriting(ctx))
}

// makeDirByWriting serves files that make a directory only for a file in it.
func (at place) makeDirByWriting(ctx context.Context) error {
	if _, err := at.files.Stat(ctx, at.target.Key); err == nil {
		return syscall.EEXIST
	}
	file := fs.Target{Key: at.target.Key + "/.dsh-draft", Path: at.target.Path + "/.dsh-draft"}
	empty := func(io.Reader, int64) (string, error) { return "", nil }
	if _, err := at.files.Update(ctx, at.policy, file, fs.Guard{IfAbsent: true}, empty); err != nil {
		return err
	}
	return at.files.Remove(ctx, at.policy, file)
}

func changeMode(ctx context.Context, guest wasm.Caller, file wire.FileMode) (none abi.None, _ error) {
	at, err := locate(ctx, guest, file.Path, writing)
	if err != nil {
		return none, err
	}
	if err := at.checkHeld(file.Path); err != nil {
		return none, err
	}
	mover, ok := at.files.(fs.Mover)
	if !ok {
		return none, errNoModes(file.Path)
	}
	mode := permissionsOf(file.Mode)
	err = mover.Chmod(ctx, at.policy, at.target, mode)
	if errors.Is(err, fs.HardLinked) {
		if err = at.rewrite(ctx, fs.Patch{}); err == nil {
			err = mover.Chmod(ctx, at.policy, at.target, mode)
		}
	}
	return none, fileError(file.Path, err)
}
