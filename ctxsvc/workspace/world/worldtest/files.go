package worldtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// Files is an [fs.FS] in memory. It has no links, and knows nothing of what git ignores.
type Files struct {
	userHome string

	mu    sync.Mutex
	nodes map[string]node // The keys are clean absolute paths.
	clock int             // It counts the changes.
}

// node is a file or a directory.
type node struct {
	isDir   bool
	content string
	changed int
}

func (n node) info() fs.Info {
	return fs.Info{IsDir: n.isDir, Size: int64(len(n.content)), Version: fs.Version(strconv.Itoa(n.changed))}
}

// NewFiles returns an empty tree, in which ~ stands for userHome.
func NewFiles(userHome string) *Files {
	return &Files{userHome: userHome, nodes: map[string]node{"/": {isDir: true}}}
}

// Put writes the file at a clean absolute path, as another program would.
func (f *Files) Put(file, content string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.put(file, content)
}

// Content returns what a file holds, or "" if there is none.
func (f *Files) Content(file string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[file].content
}

func (f *Files) put(file, content string) {
	f.makeDirs(path.Dir(file))
	f.set(file, node{content: content})
}

func (f *Files) makeDirs(dir string) {
	if _, exists := f.nodes[dir]; !exists {
		f.makeDirs(path.Dir(dir))
		f.set(dir, node{isDir: true})
	}
}

// set gives a new version to a node and to the directory that holds it.
func (f *Files) set(key string, n node) {
	f.nodes[key] = n
	f.touch(key)
	f.touch(path.Dir(key))
}

func (f *Files) touch(key string) {
	f.clock++
	n := f.nodes[key]
	n.changed = f.clock
	f.nodes[key] = n
}

func (f *Files) find(key string) (node, error) {
	if n, exists := f.nodes[key]; exists {
		return n, nil
	}
	for dir := path.Dir(key); dir != path.Dir(dir); dir = path.Dir(dir) {
		if n, exists := f.nodes[dir]; exists && !n.isDir {
			return node{}, fs.NotDirectory.Errorf("%s: a part of the path is not a directory", key)
		}
	}
	return node{}, fs.NotFound.Errorf("%s: not found", key)
}

func (f *Files) findReadable(policy sandbox.Policy, target fs.Target) (node, error) {
	if !policy.CanRead(target.Key) {
		return node{}, fmt.Errorf("%s: %w", target.Path, fs.HiddenError(policy))
	}
	return f.find(target.Key)
}

// entries returns the sorted entries of a directory.
func (f *Files) entries(dir string) (entries []fs.Entry) {
	for key, n := range f.nodes {
		if key != dir && path.Dir(key) == dir {
			entries = append(entries, fs.Entry{Name: path.Base(key), IsDir: n.isDir})
		}
	}
	slices.SortFunc(entries, func(a, b fs.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

func errIsDir(target fs.Target) error {
	return fs.NotRegularFile.Errorf("%s: not a regular file but a directory", target.Path)
}

// Resolve implements [fs.FS].
func (f *Files) Resolve(_ context.Context, cwd, name string) (fs.Target, error) {
	name, err := fs.ExpandHome(f.userHome, name)
	if err != nil {
		return fs.Target{}, err
	}
	name = path.Join("/", fs.Abs(cwd, name))
	return fs.Target{Key: name, Path: name}, nil
}

// Stat implements [fs.FS].
func (f *Files) Stat(_ context.Context, name string) (fs.Info, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find(path.Clean(name))
	if err != nil {
		return fs.Info{}, err
	}
	return n.info(), nil
}

// List implements [fs.FS].
func (f *Files) List(_ context.Context, policy sandbox.Policy, dir fs.Target) ([]fs.Entry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.findReadable(policy, dir)
	if err != nil {
		return nil, err
	}
	if !n.isDir {
		return nil, fs.NotDirectory.Errorf("%s: not a directory", dir.Path)
	}
	return f.entries(dir.Key), nil
}

// Open implements [fs.FS].
func (f *Files) Open(_ context.Context, policy sandbox.Policy, file fs.Target) (io.ReadCloser, fs.Info, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.findReadable(policy, file)
	if err != nil {
		return nil, fs.Info{}, err
	}
	if n.isDir {
		return nil, fs.Info{}, errIsDir(file)
	}
	return io.NopCloser(strings.NewReader(n.content)), n.info(), nil
}

// Update implements [fs.FS].
func (f *Files) Update(ctx context.Context, policy sandbox.Policy, file fs.Target,
	guard fs.Guard, change fs.Change) (fs.Version, error) {
	if err := fs.CheckEdit(policy, file); err != nil {
		return "", err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var old io.Reader
	var info fs.Info
	switch n, err := f.find(file.Key); {
	case errors.Is(err, fs.NotFound):
	case err != nil:
		return "", err
	case n.isDir:
		return "", errIsDir(file)
	default:
		old, info = strings.NewReader(n.content), n.info()
	}
	if err := guard.Check(info.Version); err != nil {
		return "", fmt.Errorf("%s: %w", file.Path, err)
	}
	content, err := change(old, info.Size)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file.Path, err)
	}
	if ctx.Err() != nil {
		return "", fs.Aborted.Errorf("%s: cancelled before anything was written", file.Path)
	}
	f.put(file.Key, content)
	return f.nodes[file.Key].info().Version, nil
}

// Remove implements [fs.FS].
func (f *Files) Remove(ctx context.Context, policy sandbox.Policy, target fs.Target) error {
	if err := fs.CheckEdit(policy, target); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.find(target.Key); err != nil {
		return err
	}
	if target.Key == "/" || len(f.entries(target.Key)) > 0 {
		return fs.IOError.Errorf("%s: directory not empty", target.Path)
	}
	if ctx.Err() != nil {
		return fs.Aborted.Errorf("%s: cancelled before anything was removed", target.Path)
	}
	delete(f.nodes, target.Key)
	f.touch(path.Dir(target.Key))
	return nil
}
