package project

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// record is what the user has trusted in one project. It lies in dsh's home, which the sandbox protects.
type record struct {
	Root  string            `json:"root"`
	Files map[string]string `json:"files"` // It maps a path to its digest.
	// Contents maps a path to its text, which stays in force whatever becomes of the file.
	Contents map[string]string `json:"contents"`
	Programs map[string]hashes `json:"programs"`
}

func (s *Service) recordPath(root string) string {
	return filepath.Join(s.home, "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(root))))
}

// record trusts nothing if the file is missing or damaged.
func (s *Service) record(root string) record {
	known := record{
		Root: root, Files: map[string]string{}, Contents: map[string]string{}, Programs: map[string]hashes{},
	}
	data, err := os.ReadFile(s.recordPath(root))
	if err != nil {
		return known
	}
	if stored, err := jsonx.Decode[record](data); err == nil {
		maps.Copy(known.Files, stored.Files)
		maps.Copy(known.Contents, stored.Contents)
		maps.Copy(known.Programs, stored.Programs)
	}
	return known
}

// Trust records that the user trusts these files of a project, as they were read.
func (s *Service) Trust(root string, files []*File) error {
	stored, path := s.record(root), s.recordPath(root)
	for _, file := range files {
		stored.Files[file.Path], stored.Contents[file.Path] = file.Digest, file.content
		stored.Programs[file.Path] = file.hashes
		if len(file.Lines) == 0 {
			delete(stored.Files, file.Path)
			delete(stored.Contents, file.Path)
			delete(stored.Programs, file.Path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	err := renameio.WriteFile(path, jsonx.Must(stored), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	for _, file := range files {
		file.Trusted, file.Held = true, nil
	}
	return nil
}

// Revoke forgets all trust in a project, and reports whether there was any.
func (s *Service) Revoke(root string) (bool, error) {
	err := os.Remove(s.recordPath(root))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Untrusted returns the files that wait for the user's trust.
func (s Setup) Untrusted() []*File {
	return slices.DeleteFunc(slices.Clone(s.Files), func(f *File) bool { return f.Trusted })
}

// Trusted returns the last trusted version of each file that has one.
func (s Setup) Trusted() Setup {
	trusted := Setup{Host: s.Host, Root: s.Root}
	for _, file := range s.Files {
		if file.Held != nil {
			trusted.Files = append(trusted.Files, file.Held)
		} else if file.Trusted {
			trusted.Files = append(trusted.Files, file)
		}
	}
	return trusted
}

// asker returns nil if nobody attends the agent.
func (s *Service) asker(a *agent.Agent) *questions.Service {
	if service, ok := questions.Key.Get(s.c); ok && service.CanAsk(a) {
		return service
	}
	return nil
}

const trustLabel = "Trust"

// seekTrust asks about each version of a file once in a session.
func (s *Service) seekTrust(ctx context.Context, a *agent.Agent, own *state, setup Setup) error {
	files := slices.DeleteFunc(setup.Untrusted(), func(f *File) bool { return own.said[f.Path+f.Digest] })
	if len(files) == 0 {
		return nil
	}
	if asker := s.asker(a); asker != nil {
		answers, err := asker.Ask(ctx, a, question(setup.Place(), files))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil && slices.Contains(answers[0].Selected, trustLabel) {
			if err := s.Trust(setup.Place(), files); err != nil {
				return fmt.Errorf("cannot record the trust in this project: %w", err)
			}
			return nil
		}
	}
	for _, file := range files {
		own.said[file.Path+file.Digest] = true
	}
	s.Tell(a, skipped(setup, files))
	return nil
}

func question(root string, files []*File) questions.Question {
	var detail strings.Builder
	for _, file := range files {
		// No line of an indented block can end it, so none is read as Markdown.
		fmt.Fprintf(&detail, "`%s`\n\n%s\n", file.Path, file.Show())
		if file.Held != nil && !slices.Equal(file.Lines, file.Held.Lines) {
			fmt.Fprintf(&detail, "in place of\n\n%s\n", file.Held.Show())
		}
	}
	return questions.Question{
		ID: "trust", Intent: questions.Trust, Header: Visible(root), Detail: detail.String(),
		Question: "Trust this project's set-up? It is new or has changed.",
		Options: []questions.Option{
			{Label: trustLabel, Description: "MCP servers run outside the sandbox, hooks inside"},
			{Label: "Not now", Description: "Go on with only what you trusted before"},
		},
	}
}

// isEmptied reports whether a file that was trusted is gone, or sets nothing now.
func (f *File) isEmptied() bool { return f.Held != nil && len(f.Lines) == 0 && f.broken == nil }

// Show returns what the file would do, as indented lines.
func (f *File) Show() string {
	if f.isEmptied() {
		return "    (nothing: the file is gone, or sets nothing now)\n"
	}
	var shown strings.Builder
	for _, line := range f.Lines {
		shown.WriteString("    " + Visible(line) + "\n")
	}
	if f.Held == nil {
		return shown.String()
	}
	for _, word := range slices.Sorted(maps.Keys(f.hashes)) {
		if before, ok := f.Held.hashes[word]; ok && !bytes.Equal(before, f.hashes[word]) {
			shown.WriteString("    (" + Visible(word) + " has changed" + f.orImports(word) + ")\n")
		}
	}
	return shown.String()
}
