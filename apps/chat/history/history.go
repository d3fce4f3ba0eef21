// Package history stores what the user has typed in the chat. Each session has a file, with a
// JSON string on each line, so that its entries can go with it.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// What is recalled is bounded by these.
const (
	keptEntries = 1000
	entryBytes  = 16 << 10
)

// Plugin removes the entries of deleted sessions. It is in every profile, since any front end may delete one.
func Plugin() plugin.Definition {
	return plugin.Simple("chat-history", func(c *cordis.Context) error {
		return session.Deleted.On(c, In(launch.Key.Use(c)).forget)
	}, launch.Key)
}

// Store is the directory of the files.
type Store struct{ dir string }

// In returns the store of a home. The sandbox hides it by this name.
func In(info *launch.Info) Store { return Store{info.HomePath("chat-history")} }

func (s Store) path(sessionID string) string {
	return filepath.Join(s.dir, url.PathEscape(sessionID)+".jsonl")
}

// Add stores an entry, unless it is very long.
func (s Store) Add(sessionID, entry string) error {
	if len(entry) > entryBytes {
		return nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path(sessionID), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(entry)
	return errors.Join(err, file.Close())
}

// Load returns the latest entries, oldest first. It removes the files that are too old to have any of them.
func (s Store) Load() ([]string, error) {
	files, err := s.newestFirst()
	if err != nil {
		return nil, err
	}
	var entries []string
	for _, file := range files {
		path := filepath.Join(s.dir, file.Name())
		if len(entries) >= keptEntries {
			if err := unlessGone(os.Remove(path)); err != nil {
				return nil, err
			}
			continue
		}
		content, err := os.ReadFile(path)
		if unlessGone(err) != nil {
			return nil, err
		}
		entries = append(decode(content), entries...)
	}
	return entries[max(0, len(entries)-keptEntries):], nil
}

func (s Store) newestFirst() (files []fs.FileInfo, _ error) {
	listed, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, unlessGone(err)
	}
	for _, entry := range listed {
		if file, err := entry.Info(); err == nil && filepath.Ext(file.Name()) == ".jsonl" {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files, nil
}

func decode(content []byte) (entries []string) {
	for line := range bytes.Lines(content) {
		var entry string
		if json.Unmarshal(line, &entry) == nil { // A line that a crash cut short is passed over.
			entries = append(entries, entry)
		}
	}
	return entries
}

func (s Store) forget(sessionIDs []string) error {
	var failures []error
	for _, id := range sessionIDs {
		failures = append(failures, unlessGone(os.Remove(s.path(id))))
	}
	return errors.Join(failures...)
}

// unlessGone allows for a file that was never made, or that another process has removed.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
