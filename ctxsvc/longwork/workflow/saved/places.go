package saved

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
)

// place holds the files of workflows.
type place interface {
	fmt.Stringer
	// list returns the sorted names of its files. A place that cannot be listed is empty.
	list(ctx context.Context) []string
	// read fails with [fs.NotFound] if the next place should be asked.
	read(ctx context.Context, name string) ([]byte, error)
}

// directory is a place among the files of a world.
type directory struct {
	files fs.FS
	path  string
	// An agent can write in a project, so no link there may lead to what it could not read itself.
	inProject bool
}

func (d directory) String() string { return d.path }

func (d directory) list(ctx context.Context) (names []string) {
	dir, err := d.files.Resolve(ctx, "", d.path)
	if err != nil {
		return nil
	}
	entries, _ := d.files.List(ctx, sandbox.Policy{Mode: sandbox.FullAccess}, dir)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func (d directory) read(ctx context.Context, name string) ([]byte, error) {
	dir, err := d.files.Resolve(ctx, "", d.path)
	if err != nil {
		return nil, err
	}
	target, err := d.files.Resolve(ctx, d.path, name)
	if err != nil {
		return nil, err
	}
	if d.inProject && !sandbox.Within(target.Key, dir.Key) {
		return nil, fmt.Errorf("%s is a link that leads out of its directory", target.Path)
	}
	file, _, err := d.files.Open(ctx, sandbox.Policy{Mode: sandbox.FullAccess}, target)
	if errors.Is(err, fs.NotDirectory) {
		return nil, fs.NotFound.Errorf("%s is not a directory", d.path)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := text.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", target.Path, err)
	}
	return source, nil
}

//go:embed shipped/*.js
var shippedFiles embed.FS

// shipped is the workflows that come with dsh.
type shipped struct{}

func (shipped) String() string { return "shipped" }

func (s shipped) list(context.Context) (names []string) {
	entries, _ := shippedFiles.ReadDir(s.String()) // The directory is embedded.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (s shipped) read(_ context.Context, name string) ([]byte, error) {
	source, err := shippedFiles.ReadFile(filepath.Join(s.String(), name))
	if err != nil {
		return nil, fs.NotFound.Errorf("%w", err)
	}
	return source, nil
}
