package manage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/lockwait"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	journalFile = ".installing.json"
	installWait = 2 * time.Minute // Another installation may be compiling.
)

// transaction changes several files, in order, and all of them or none. Its steps go to a
// journal first, from which the next start of dsh undoes them if this process is killed.
type transaction struct {
	steps []step
	err   error // the first, after which nothing is committed
}

// step replaces one file. Nil content is a file that does not exist.
type step struct {
	Path   string `json:"path"`
	Before []byte `json:"before,omitzero"`
	After  string `json:"after"` // as from fingerprint

	content []byte
}

func fingerprint(content []byte) string {
	if content == nil {
		return ""
	}
	return wasm.Hash(content)
}

func readIfThere(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (t *transaction) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// read returns what a file will hold after the steps so far.
func (t *transaction) read(path string) []byte {
	for _, s := range slices.Backward(t.steps) {
		if s.Path == path {
			return s.content
		}
	}
	data, err := readIfThere(path)
	t.fail(err)
	return data
}

// write removes the file if content is nil.
func (t *transaction) write(path string, content []byte) {
	before := t.read(path)
	if after := fingerprint(content); after != fingerprint(before) || content == nil && exists(path) {
		t.steps = append(t.steps, step{Path: path, Before: before, After: after, content: content})
	}
}

// throughLinks lets a link into someone's dotfiles stay a link.
func throughLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (t *transaction) edit(file, id string, change compose.Change) {
	before, err := text.Read(bytes.NewReader(t.read(throughLinks(file))))
	t.fail(err)
	after, err := compose.Edited(file, before, nil, compose.RowEdit{ID: id, Changes: []compose.Change{change}})
	if t.fail(err); !bytes.Equal(before, after) {
		t.write(throughLinks(file), append([]byte{}, after...))
	}
}

func (t *transaction) commit(info *launch.Info) error {
	if t.err != nil || len(t.steps) == 0 {
		return t.err
	}
	if err := replace(info.HomePath(journalFile), jsonx.Must(t.steps)); err != nil {
		return err
	}
	for _, s := range t.steps {
		now, err := readIfThere(s.Path)
		if err == nil && fingerprint(now) != fingerprint(s.Before) {
			err = fmt.Errorf("%s has been changed meanwhile: try again", s.Path)
		}
		if err == nil {
			err = replace(s.Path, s.content)
		}
		if err != nil {
			return errors.Join(err, undo(info))
		}
	}
	return os.Remove(info.HomePath(journalFile))
}

// replace writes a file so that a watcher never sees half of it, or removes it if content is nil.
func replace(path string, content []byte) error {
	if content == nil {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// undo takes back the steps in the journal, last first. A file that has been edited since stays as it is.
func undo(info *launch.Info) error {
	journal := info.HomePath(journalFile)
	data, err := readIfThere(journal)
	if data == nil {
		return err
	}
	steps, err := jsonx.Decode[[]step](data)
	if err != nil {
		return fmt.Errorf("%s is damaged, so delete it and run dsh plugin sync: %w", journal, err)
	}
	for _, s := range slices.Backward(steps) {
		if now, err := readIfThere(s.Path); err != nil || fingerprint(now) != s.After {
			continue
		}
		if err := replace(s.Path, s.Before); err != nil {
			return fmt.Errorf("cannot undo an unfinished installation: %w", err)
		}
	}
	return os.Remove(journal)
}

// Recover undoes an installation whose process was killed, and waits for one that is being written.
func Recover(info *launch.Info) error {
	if !exists(info.HomePath(journalFile)) {
		return nil
	}
	return Manager{Info: info}.transact(func(*transaction) error { return nil })
}

// transact commits what plan adds to a transaction. One runs at a time in a home.
func (m Manager) transact(plan func(*transaction) error) error {
	dir := m.Info.HomePath("cache") // The home itself is the lock of its patch file.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(m.Info.Context(), installWait)
	defer cancel()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("plugins are being installed by %s: %w", lockwait.Holder(dir), err)
	}
	if err := undo(m.Info); err != nil {
		return err
	}
	t := new(transaction)
	if err := plan(t); err != nil {
		return err
	}
	return t.commit(m.Info)
}
