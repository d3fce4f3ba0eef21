package project

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const maxFileBytes = 256 << 10

// Kind is a file that a plugin reads.
type Kind struct {
	// Path starts at the project's root.
	Path string
	// UsersOwn makes it start at dsh's home instead, where no agent writes, so that it needs no trust.
	UsersOwn bool
	// Parse must have no effects, since it is given what nobody has trusted. Its errors name the path.
	Parse func(path, content string) (Reading, error)
}

// Reading is what a file says.
type Reading struct {
	// Value is the part that takes effect. Trust is given to its JSON, so the rest of a file may change.
	Value any
	// Lines show the user all that it would do. With none, there is nothing to trust.
	Lines []string
	// Programs are words that may name files in the project. Trust covers the content of those that do.
	Programs []string
	// WithImports are those of the Programs for which it also covers the project's files that they import.
	WithImports []string
	// Problems say what was left out, and why.
	Problems []string
}

// File is a file that exists, or one that was trusted and is gone.
type File struct {
	Kind
	Reading
	Digest string
	// Trusted is false while the file waits for the user's answer.
	Trusted bool
	// Held is the version that the user last trusted, if the file now differs. It stays in force.
	Held *File

	content string
	hashes  hashes
	broken  error
}

// Setup is the files of one project, in order of path.
type Setup struct {
	Host  string // It is empty on this machine.
	Root  string
	Files []*File
}

// Place is what trust is given to: the same root on another machine is another project.
func (s Setup) Place() string { return launch.JoinPlace(s.Host, s.Root) }

// File returns the file at a path, or nil.
func (s Setup) File(path string) *File {
	if at := slices.IndexFunc(s.Files, func(f *File) bool { return f.Path == path }); at >= 0 {
		return s.Files[at]
	}
	return nil
}

// Read returns the set-up as it is on disk, trusted or not. For a nil agent it is that of the launch directory.
func (s *Service) Read(ctx context.Context, a *agent.Agent) Setup {
	here := world.Of(s.c, a)
	if a == nil {
		here = world.Launched(s.c)
	}
	here, err := here.With(fs.Key, sandbox.PolicyKey)
	if err != nil {
		return Setup{} // An agent without files has no project.
	}
	// A session keeps its root, or an agent could leave its project by making a .git.
	setup := Setup{Host: here.Host, Root: s.InForce(a).Root}
	if setup.Root == "" {
		setup.Root = findRoot(ctx, here, a)
	}
	stored := s.record(setup.Place())
	for _, kind := range s.kinds.View(nil) {
		var file *File
		if kind.UsersOwn {
			file = s.readOwn(ctx, kind)
		} else {
			file = reader{here, a, setup.Root}.compare(ctx, kind, stored)
		}
		if file == nil {
			continue
		}
		// For work in the user's home directory, .dsh is dsh's home and no project's.
		if kind.Path != settingsPath || !here.SameDir(ctx, filepath.Join(setup.Root, ".dsh"), here.Home) {
			setup.Files = append(setup.Files, file)
		}
	}
	slices.SortFunc(setup.Files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	return setup
}

func findRoot(ctx context.Context, here world.World, a *agent.Agent) string {
	cwd := here.Cwd
	if a != nil {
		cwd = cmp.Or(here.Origin, a.Cwd(), cwd)
	}
	root := fs.ProjectRoot(ctx, here.Files, cwd, ".git")
	if target, err := here.Files.Resolve(ctx, "", root); err == nil {
		return target.Key
	}
	return root
}

// reader reads the files below one directory.
type reader struct {
	world.World
	agent *agent.Agent
	dir   string
}

// compare reads a file and sets it against what the user has trusted. It returns nil if there is neither.
func (r reader) compare(ctx context.Context, kind Kind, stored record) *File {
	file := r.read(ctx, kind)
	digest, wasTrusted := stored.Files[kind.Path]
	if file != nil && wasTrusted && file.Digest == digest {
		file.Trusted = true
		return file
	}
	if !wasTrusted {
		return file
	}
	programs := stored.Programs[kind.Path]
	held := parse(kind, stored.Contents[kind.Path], func(word string, _ bool) []byte { return programs[word] })
	if held.Digest != digest {
		return file // The record has no copy of what was trusted.
	}
	if file == nil {
		file = &File{Kind: kind}
	}
	// To remove a guard needs trust, as to add a command does. A broken file has nothing to trust.
	file.Held, file.Trusted = held, file.broken != nil
	return file
}

// read costs one stat, and returns nil, if there is no such file.
func (r reader) read(ctx context.Context, kind Kind) *File {
	if r.Files == nil || r.Policies == nil {
		return nil
	}
	path := filepath.Join(r.dir, kind.Path)
	if _, err := r.Files.Stat(ctx, path); errors.Is(err, fs.NotFound) || errors.Is(err, fs.NotDirectory) {
		return nil
	}
	content, err := fs.ReadUnasked(ctx, r.Files, r.Policies.Resolve(r.agent), path, maxFileBytes)
	if err != nil {
		return brokenFile(kind, err)
	}
	hash := func(word string, withImports bool) []byte { return r.hashProgram(ctx, word, withImports) }
	return parse(kind, content, hash)
}

func parse(kind Kind, content string, hashProgram func(word string, withImports bool) []byte) *File {
	file := &File{Kind: kind, content: content, hashes: hashes{}}
	if strings.TrimSpace(content) != "" {
		reading, err := kind.Parse(kind.Path, content)
		if err != nil {
			return brokenFile(kind, err)
		}
		file.Reading = reading
	}
	value, err := jsonx.Marshal(file.Value)
	if err != nil {
		return brokenFile(kind, err)
	}
	digest := sha256.Sum256(value)
	for _, word := range file.Programs {
		file.hashes[word] = hashProgram(word, slices.Contains(file.WithImports, word))
		digest = sha256.Sum256(slices.Concat(digest[:], file.hashes[word]))
	}
	file.Digest = fmt.Sprintf("%x", digest)
	file.Trusted = kind.UsersOwn || len(file.Lines) == 0
	return file
}

func brokenFile(kind Kind, err error) *File {
	reading := Reading{Problems: []string{"a file is skipped: " + err.Error()}}
	return &File{Kind: kind, Reading: reading, Trusted: true, broken: err}
}

// DecodeJSON is for a [Kind.Parse]. Its errors have the line.
func DecodeJSON(path, content string, into any) error {
	data := []byte(content)
	err := jsonx.Unmarshal(data, into)
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%s:%d: this is not valid JSON: %w", path, lineAt(syntax.ByteOffset), syntax.Err)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		where := cmp.Or(string(wrong.JSONPointer), "the file")
		return fmt.Errorf("%s:%d: %s has the wrong type of value", path, lineAt(wrong.ByteOffset), where)
	}
	return err
}

// Visible returns a line as it is, or quoted if part of it could not be seen or would move the cursor.
func Visible(line string) string {
	if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(line)
	}
	return line
}
