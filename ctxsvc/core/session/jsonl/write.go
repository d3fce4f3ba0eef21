package jsonl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/internal/disk"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
)

type writer struct {
	*disk.Lock
	store *Store
	id    string

	path   string // empty until the file is known to end after a whole event
	length int
}

func (w *writer) Append(header session.Header, events []session.Event, sync bool) error {
	if err := session.CheckBatch(w.id, header, events); err != nil {
		return err
	}
	if w.path == "" {
		if err := w.findEnd(); err != nil {
			return err
		}
	}
	var err error
	switch {
	case len(events) == 0 && sync && w.path != "":
		return disk.Sync(w.path)
	case len(events) == 0:
		return nil
	case events[0].Seq != w.length:
		return fmt.Errorf("event %d does not continue session %s, which has %d events", events[0].Seq, w.id, w.length)
	case w.path == "":
		err = w.create(header, events)
	default:
		err = w.extend(events, sync)
	}
	if err != nil {
		w.path = ""
		return err
	}
	w.length += len(events)
	// The events are stored, so the aids to listing must not fail the append.
	_ = os.Chtimes(w.path, time.Time{}, time.UnixMilli(events[len(events)-1].Time))
	for _, e := range slices.Backward(events) {
		if title, ok := session.TitleOf(e); ok {
			_ = os.WriteFile(filepath.Join(filepath.Dir(w.path), titleFile), []byte(title), 0o600)
			break
		}
	}
	return nil
}

// findEnd reads the stored log, if there is one, and rids it of a torn tail.
func (w *writer) findEnd() error {
	w.length = 0
	path, err := w.store.locate(w.id)
	if errors.Is(err, session.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	log, clean, err := readLog(w.id, path)
	if err != nil {
		return err
	}
	if !clean {
		if err := w.store.publish(path, log.Header, log.Events); err != nil {
			return err
		}
	}
	w.path, w.length = path, len(log.Events)
	return nil
}

func (w *writer) create(header session.Header, events []session.Event) error {
	w.path = w.store.Path(header)
	if err := os.MkdirAll(filepath.Dir(w.path), 0o700); err != nil {
		return err
	}
	if err := errors.Join(disk.Sync(w.store.config.Root), disk.Sync(filepath.Dir(filepath.Dir(w.path)))); err != nil {
		return err
	}
	return w.store.publish(w.path, header, events)
}

// publish puts a whole log at path in one step.
func (s *Store) publish(path string, header session.Header, events []session.Event) error {
	data := s.appendFrame(nil, path, logfile.EncodeHeader(header))
	data, err := s.appendFrames(data, path, events)
	if err != nil {
		return err
	}
	temporary := path + ".tmp" // The lease makes the name ours, so one that a crash left is written over.
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return err
	}
	if err := disk.Sync(temporary); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(path))
}

func (w *writer) extend(events []session.Event, sync bool) error {
	data, err := w.store.appendFrames(nil, w.path, events)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && sync {
		err = file.Sync()
	}
	if err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	return nil
}

// appendFrames ends a frame with each turn, so that damage costs no earlier turn.
func (s *Store) appendFrames(data []byte, path string, events []session.Event) ([]byte, error) {
	for len(events) > 0 {
		n := slices.IndexFunc(events, session.TurnEnd.Is) + 1
		if n == 0 {
			n = len(events)
		}
		lines, err := logfile.AppendEvents(nil, events[:n], s.config.PackChunks)
		if err != nil {
			return nil, err
		}
		data = s.appendFrame(data, path, lines)
		events = events[n:]
	}
	return data, nil
}

func (s *Store) appendFrame(data []byte, path string, lines []byte) []byte {
	if compressed(path) {
		return s.compress(data, lines)
	}
	return append(data, lines...)
}

func (w *writer) Delete() error {
	w.path = ""
	if err := w.store.remove(w.id); err != nil {
		return err
	}
	return w.store.images().Remove(w.id)
}

// DeleteAll implements [session.Store].
func (s *Store) DeleteAll(ids []string) error {
	for _, id := range ids {
		if err := s.remove(id); err != nil && !errors.Is(err, session.NotFound) {
			return err
		}
	}
	return s.images().Remove(ids...)
}

func (s *Store) remove(id string) error {
	path, err := s.locate(id)
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Dir(path))
}

// Scrub implements [session.Store]. Only images can outlast a session, after a crash.
func (s *Store) Scrub() error { return s.images().Sweep(s) }
