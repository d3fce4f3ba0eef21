package project

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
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
	// Problems say what was left out, and why.
	Problems []string
}

// File is a file that exists.
type File struct {
	Kind
	Reading
	Digest  string
	Trusted bool
}

// Setup is the files of one project, in order of path.
type Setup struct {
	Root  string
	Files []*File
}

// File returns the file at a path, or nil.
func (s Setup) File(path string) *File {
	if at := slices.IndexFunc(s.Files, func(f *File) bool { return f.Path == path }); at >= 0 {
		return s.Files[at]
	}
	return nil
}

// Read returns the set-up as it is on disk, trusted or not. For a nil agent it is that of the launch directory.
func (s *Service) Read(ctx context.Context, a *agent.Agent) Setup {
	here, err := world.Require(s.c, a, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return Setup{} // An agent without files has no project.
	}
	cwd := here.Cwd
	if a != nil {
		cwd = cmp.Or(a.Cwd(), cwd)
	}
	setup := Setup{Root: fs.ProjectRoot(ctx, here.Files, cwd, ".git")}
	if root, err := here.Files.Resolve(ctx, "", setup.Root); err == nil {
		setup.Root = root.Key
	}
	for _, kind := range s.kinds.View(nil) {
		from := reader{here, a, setup.Root}
		if kind.UsersOwn {
			from = reader{world.Of(s.c, nil), nil, s.home}
		}
		file := from.read(ctx, kind)
		if file == nil {
			continue
		}
		// For work in the user's home directory, .dsh is dsh's home and no project's.
		if kind.Path != settingsPath || !here.SameDir(ctx, filepath.Join(setup.Root, ".dsh"), here.Home) {
			setup.Files = append(setup.Files, file)
		}
	}
	slices.SortFunc(setup.Files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	for _, file := range setup.Files {
		file.Trusted = file.UsersOwn || len(file.Lines) == 0 || s.record(setup.Root).Files[file.Path] == file.Digest
	}
	return setup
}

// reader reads the files below one directory.
type reader struct {
	world.World
	agent *agent.Agent
	dir   string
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
	policy, file := r.Policies.Resolve(r.agent), &File{Kind: kind}
	content, err := fs.ReadUnasked(ctx, r.Files, policy, path, maxFileBytes)
	if err == nil && strings.TrimSpace(content) != "" {
		file.Reading, err = kind.Parse(kind.Path, content)
	}
	var value []byte
	if err == nil {
		value, err = jsonx.Marshal(file.Value)
	}
	if err != nil {
		file.Reading = Reading{Problems: []string{"a file is skipped: " + err.Error()}}
		return file
	}
	digest := sha256.Sum256(value)
	for _, word := range file.Programs {
		digest = sha256.Sum256(slices.Concat(digest[:], r.hashProgram(ctx, policy, word)))
	}
	file.Digest = fmt.Sprintf("%x", digest)
	return file
}

// hashProgram returns nil unless a word names a file in the project.
func (r reader) hashProgram(ctx context.Context, policy sandbox.Policy, word string) []byte {
	target, err := r.Files.Resolve(ctx, r.dir, word)
	if err != nil || !sandbox.Within(target.Path, r.dir) && !sandbox.Within(target.Key, r.dir) {
		return nil
	}
	content, _, err := r.Files.Open(ctx, policy, target)
	if err != nil {
		return nil
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return nil
	}
	return hash.Sum(nil)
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
