// Package disk holds what the session stores share: locks, syncing and compression.
package disk

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Lock is a lock on a file, or on a part of one. The kernel frees it when its process
// dies, and it belongs to the open file, so it also keeps out the rest of the same process.
type Lock struct {
	file    *os.File
	release func(*os.File) error
}

// Lease locks a session, or fails with [session.Locked].
func Lease(dir, id string) (*Lock, error) {
	lock, err := lease(dir, sha256.Sum256([]byte(id)))
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, session.Locked.Errorf("session %s is in use by another dsh: "+
			"wait for that one to finish, or fork the session", id)
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock session %s: %w", id, err)
	}
	return lock, nil
}

// Share takes a lock at path that any number may hold together. Like every lock here, it
// fails at once with [syscall.EWOULDBLOCK] if it cannot be had.
func Share(path string) (*Lock, error) { return flock(path, syscall.LOCK_SH) }

// Exclude takes the lock of [Share] alone.
func Exclude(path string) (*Lock, error) { return flock(path, syscall.LOCK_EX) }

// LockedByOther reports whether another process has a POSIX lock on the file, as
// SQLite has while it uses one. It drops any such locks of this process.
func LockedByOther(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	return syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock) == nil && lock.Type != syscall.F_UNLCK
}

func flock(path string, how int) (*Lock, error) {
	file, err := create(path)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file, unlock}, nil
}

func unlock(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }

func create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		return os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	}
	return file, err
}

// Take locks a file of its own, which is removed with the lock.
func Take(path string) (*Lock, error) {
	for {
		lock, err := flock(path, syscall.LOCK_EX)
		if err != nil {
			return nil, err
		}
		var info syscall.Stat_t
		if err = syscall.Fstat(int(lock.file.Fd()), &info); err == nil && info.Nlink > 0 {
			lock.release = func(file *os.File) error {
				_ = os.Remove(path) // A file that stays is harmless.
				return unlock(file)
			}
			return lock, nil
		}
		lock.Close() // Its last holder removed it after we opened it.
		if err != nil {
			return nil, err
		}
	}
}

// Close frees the lock. Closing it again does nothing.
func (l *Lock) Close() error {
	file := l.file
	if file == nil {
		return nil
	}
	l.file = nil
	// A child between fork and exec shares the lock, so closing is not enough.
	return errors.Join(l.release(file), file.Close())
}

// ReadThrough fails unless the disk can give all of a file.
func ReadThrough(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}

// Sync makes a file or directory survive a power cut.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
