package project

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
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
}

func (s *Service) recordPath(root string) string {
	return filepath.Join(s.home, "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(root))))
}

// record trusts nothing if the file is missing or damaged.
func (s *Service) record(root string) record {
	stored := record{Root: root, Files: map[string]string{}}
	data, err := os.ReadFile(s.recordPath(root))
	if err != nil || jsonx.Unmarshal(data, &stored) != nil || stored.Files == nil {
		return record{Root: root, Files: map[string]string{}}
	}
	return stored
}

// Trust records that the user trusts these files of a project, as they were read.
func (s *Service) Trust(root string, files []*File) error {
	stored, path := s.record(root), s.recordPath(root)
	for _, file := range files {
		stored.Files[file.Path] = file.Digest
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	err := renameio.WriteFile(path, jsonx.Must(stored), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	for _, file := range files {
		file.Trusted = true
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
		answers, err := asker.Ask(ctx, a, question(setup.Root, files))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil && slices.Contains(answers[0].Selected, trustLabel) {
			if err := s.Trust(setup.Root, files); err != nil {
				return fmt.Errorf("cannot record the trust in this project: %w", err)
			}
			return nil
		}
	}
	for _, file := range files {
		own.said[file.Path+file.Digest] = true
	}
	s.Tell(a, skipped(setup.Root, files))
	return nil
}

func question(root string, files []*File) questions.Question {
	var detail strings.Builder
	for _, file := range files {
		// No line of an indented block can end it, so none is read as Markdown.
		fmt.Fprintf(&detail, "`%s`\n\n%s\n", file.Path, file.Show())
	}
	return questions.Question{
		ID: "trust", Intent: questions.Trust, Header: Visible(root), Detail: detail.String(),
		Question: "Trust this project's set-up? It is new or has changed.",
		Options: []questions.Option{
			{Label: trustLabel, Description: "MCP servers run outside the sandbox, hooks inside"},
			{Label: "Not now", Description: "Go on without it in this session"},
		},
	}
}

// Show returns what the file would do, as indented lines.
func (f *File) Show() string {
	var shown strings.Builder
	for _, line := range f.Lines {
		shown.WriteString("    " + Visible(line) + "\n")
	}
	return shown.String()
}
