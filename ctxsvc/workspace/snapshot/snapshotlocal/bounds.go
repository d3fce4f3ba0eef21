package snapshotlocal

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

const (
	maxMirrors    = 8
	maxRecordings = 500 // of one session
	// usesPrefix begins the name of an empty file, which says that a session has used a mirror.
	usesPrefix  = "uses-"
	refusalFile = "refused"
)

// Forget removes all that was kept for sessions. The mirrors that they used go too, since those
// hold old versions of their files.
func (s *Store) Forget(sessionIDs []string) (err error) {
	for _, id := range sessionIDs {
		err = errors.Join(err, s.removeSession(s.path(snapshot.ID(snapshot.Tag(id)))))
	}
	return err
}

func (s *Store) removeSession(dir string) (err error) {
	for _, entry := range list(dir) {
		if workspace, ok := strings.CutPrefix(entry.Name(), usesPrefix); ok {
			err = errors.Join(err, removeMirror(s.mirrorDir(workspace)))
		}
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func removeMirror(dir string) error {
	lock := lockOf(dir)
	if err := lock.Lock(); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	return os.RemoveAll(dir)
}

// useMirror ties a mirror to a recording's session. The first time, it makes room.
func (s *Store) useMirror(id snapshot.ID, workspaceTag string) error {
	marker := s.path(id, "..", usesPrefix+workspaceTag)
	if exists(marker) {
		return nil
	}
	now := time.Now()
	_ = os.Chtimes(s.mirrorDir(workspaceTag), now, now) // It may have yet to be made.
	mirrors := list(s.mirrorDir(""))
	slices.SortFunc(mirrors, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, mirror := range mirrors[min(len(mirrors), maxMirrors):] {
		_ = removeMirror(s.mirrorDir(mirror.Name())) // The next session tries again.
	}
	return os.WriteFile(marker, nil, 0o600)
}

// trimSession forgets the oldest recordings of a session that is past its limits, but never the newest.
func (s *Store) trimSession(newest snapshot.ID) (err error) {
	dir := s.path(newest, "..")
	var size, count int64
	for _, recording := range slices.Backward(list(dir)) {
		if !recording.IsDir() {
			continue
		}
		path := filepath.Join(dir, recording.Name())
		for _, file := range list(path) {
			size += file.Size()
		}
		if count++; count > maxRecordings || count > 1 && size > int64(s.MaxSessionMb)<<20 {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return errors.Join(err, s.expire())
}

// expire forgets the sessions that have long changed nothing. It looks once a day.
func (s *Store) expire() (err error) {
	const day = 24 * time.Hour
	stamp := filepath.Join(s.Root, "expired")
	if last, err := os.Stat(stamp); err == nil && time.Since(last.ModTime()) < day {
		return nil
	}
	for _, session := range list(s.path("")) {
		if time.Since(session.ModTime()) > time.Duration(s.MaxAgeDays)*day {
			err = errors.Join(err, s.removeSession(s.path(snapshot.ID(session.Name()))))
		}
	}
	return errors.Join(err, os.WriteFile(stamp, []byte("\n"), 0o600))
}

// refusal spares each turn in a huge workspace the walk that finds it so.
type refusal struct {
	Limits Limits
	Until  time.Time
	Reason string
}

func (s *Store) rememberRefusal(workspace string, reason error) {
	refused := refusal{s.Limits, time.Now().Add(10 * time.Minute), reason.Error()}
	_ = save(filepath.Join(s.mirrorDir(snapshot.Tag(workspace)), refusalFile), refused) // Without it, the walk is repeated.
}

func (s *Store) recentRefusal(workspace string) error {
	var refused refusal
	found := load(filepath.Join(s.mirrorDir(snapshot.Tag(workspace)), refusalFile), &refused) == nil
	if found && refused.Limits == s.Limits && time.Now().Before(refused.Until) {
		return snapshot.TooLarge.Errorf("%s", refused.Reason)
	}
	return nil
}

// list describes the entries of a directory in order of name. What is missing, or goes meanwhile, takes no room.
func list(dir string) (infos []os.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}
