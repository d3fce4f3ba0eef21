package compose

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/internal/lockwait"
)

const lockWait = 10 * time.Second

// Change sets or removes one thing in a row's patch entry.
type Change struct {
	// Path is a field, such as disabled, config, merge or grants, and then the
	// keys below it. It is empty to remove the whole entry.
	Path []string
	// Value is YAML, which JSON also is, and may use !!js. It is empty to remove.
	Value string
	// Comment, with its #, is added at the path in place of a change to the value.
	Comment string
}

// EditPatch changes what a patch file says about one row, and keeps its comments
// and everything else that it says. The file need not exist. Unless it is nil, check
// sees the result first and can refuse it. After an error the file is as it was.
func EditPatch(file, id string, check func(Layer) error, changes ...Change) error {
	return EditRows(file, check, RowEdit{id, changes})
}

// RowEdit is the changes to one row's entry.
type RowEdit struct {
	ID      string
	Changes []Change
}

// EditRows is [EditPatch] for several rows, which change in one step.
func EditRows(file string, check func(Layer) error, edits ...RowEdit) error {
	target := file
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		target = resolved // A link into someone's dotfiles stays a link.
	}
	unlock, err := lockDir(filepath.Dir(target))
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", file, err)
	}
	defer unlock()
	before, err := readFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	after, err := Edited(file, before, check, edits...)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	return renameio.WriteFile(target, after, 0o600, renameio.WithTempDir(filepath.Dir(target)))
}

// Edited returns what [EditRows] would write to a file that holds before.
func Edited(file string, before []byte, check func(Layer) error, edits ...RowEdit) (after []byte, err error) {
	if _, err := ParseLayer(file, file, before); err != nil {
		return nil, err
	}
	after = before
	for _, edit := range edits {
		if after, err = rewrite(after, edit.ID, edit.Changes); err != nil {
			break
		}
	}
	if err == nil {
		err = checkEdit(file, after, check)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is left as it was, because with the change:\n%w", file, err)
	}
	return after, nil
}

// lockDir locks the directory, since saving replaces the file itself.
func lockDir(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, err = lock.TryLockContext(ctx, 5*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("its directory is locked by %s", lockwait.Holder(dir))
	}
	return func() { _ = lock.Close() }, err
}

func checkEdit(file string, data []byte, check func(Layer) error) error {
	layer, err := ParseLayer(file, file, data)
	if err == nil {
		_, err = Compose(layer)
	}
	if err == nil && check != nil {
		err = check(layer)
	}
	return err
}
