package disk

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Images is a [session.ImageStore] in the directory that it names.
//
// A session holds an image as the file sessions/<id>/<hash>, and shared/<hash> is one more
// hard link to it, through which the next session finds it. So the file system counts the
// holders, and processes need no lock: losing a shared link costs only a second copy.
type Images string

func (root Images) sharedDir() string   { return filepath.Join(string(root), "shared") }
func (root Images) sessionsDir() string { return filepath.Join(string(root), "sessions") }

// dirOf uses base 32, in which the longest id still fits a file name and case means nothing.
func (root Images) dirOf(id string) string {
	return filepath.Join(root.sessionsDir(), base32.StdEncoding.EncodeToString([]byte(id)))
}

// Put implements [session.ImageStore]. It also mends the session's copy if that is damaged.
func (root Images) Put(id string, data []byte) error {
	dir, hash := root.dirOf(id), session.ImageHash(data)
	for _, needed := range []string{dir, root.sharedDir()} {
		if err := os.MkdirAll(needed, 0o700); err != nil {
			return err
		}
	}
	own, shared := filepath.Join(dir, hash), filepath.Join(root.sharedDir(), hash)
	_ = os.Link(shared, own) // Whether this worked shows in what the file now holds.
	if stored, err := os.ReadFile(own); err != nil || !bytes.Equal(stored, data) {
		if err := renameio.WriteFile(own, data, 0o600, renameio.WithTempDir(dir)); err != nil {
			return err
		}
		_ = os.Remove(shared)    // If it is there, it is damaged.
		_ = os.Link(own, shared) // Without hard links each session has its own copy.
	}
	for _, path := range []string{own, dir, root.sessionsDir(), string(root), filepath.Dir(string(root))} {
		if err := Sync(path); err != nil {
			return err
		}
	}
	return nil
}

// Get implements [session.ImageStore].
func (root Images) Get(id, hash string) ([]byte, error) {
	// The hash comes from a log, which anyone may have written, and must not be a path.
	if sum, err := hex.DecodeString(hash); err != nil || len(sum) != sha256.Size {
		return nil, fs.ErrNotExist
	}
	data, err := os.ReadFile(filepath.Join(root.dirOf(id), hash))
	if err != nil {
		return nil, err
	}
	if session.ImageHash(data) != hash {
		return nil, session.Corrupt.Errorf("image %s of session %s is damaged", hash, id)
	}
	return data, nil
}

// Remove takes the images of these sessions away, and deletes those that no other holds.
func (root Images) Remove(ids ...string) error {
	for _, id := range ids {
		if err := os.RemoveAll(root.dirOf(id)); err != nil {
			return err
		}
	}
	shared, err := entriesOf(root.sharedDir())
	if err != nil {
		return err
	}
	for _, entry := range shared {
		path := filepath.Join(root.sharedDir(), entry.Name())
		var info syscall.Stat_t
		if syscall.Lstat(path, &info) != nil || info.Nlink > 1 {
			continue
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// Sweep removes the images of sessions that are neither stored nor open. A crash leaves
// these, as does a session that ends before its first event.
func (root Images) Sweep(store session.Store) error {
	dirs, err := entriesOf(root.sessionsDir())
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		id, err := base32.StdEncoding.DecodeString(dir.Name())
		if err != nil || !isAbsent(store, string(id)) {
			continue
		}
		if err := root.removeAbandoned(store, string(id)); err != nil {
			return err
		}
	}
	return root.Remove()
}

func (root Images) removeAbandoned(store session.Store, id string) error {
	lease, err := store.Acquire(id)
	if errors.Is(err, session.Locked) {
		return nil
	} else if err != nil {
		return err
	}
	defer lease.Close()
	if !isAbsent(store, id) { // It was stored before the lease was ours.
		return nil
	}
	return os.RemoveAll(root.dirOf(id))
}

func isAbsent(store session.Store, id string) bool {
	_, err := store.Stat(id)
	return errors.Is(err, session.NotFound)
}

func entriesOf(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}
