// Package worldtest has a world that lives in memory, and the tests that every
// provider of files must pass.
package worldtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"path"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// New returns a world in memory, and its files. Agents may write in the directory
// workspace. It cannot run programs.
func New(workspace, userHome string) (world.World, *Files) {
	files := NewFiles(userHome)
	files.makeDirs(workspace)
	home := path.Join(userHome, ".dsh")
	return world.World{
		Files:    files,
		Policies: policies{workspace},
		Spill:    spillStore{files, path.Join(home, "spill")},
		UserHome: userHome,
		Home:     home,
		Cwd:      workspace,
	}, files
}

// policies lets every agent write in one directory.
type policies struct{ workspace string }

func (policies) Mode(*agent.Agent) sandbox.Mode { return sandbox.WorkspaceWrite }

func (p policies) Resolve(a *agent.Agent) sandbox.Policy {
	dirs := []string{p.workspace}
	return sandbox.Policy{Mode: p.Mode(a), Workspace: p.workspace, Writable: dirs, Projects: dirs}
}

// spillStore keeps the saved results of all agents in one directory.
type spillStore struct {
	files *Files
	dir   string
}

func (s spillStore) Dirs(*agent.Agent) (root string, own []string) { return s.dir, []string{s.dir} }

func (s spillStore) Create(_ context.Context, _ *agent.Agent, name string) (spill.File, error) {
	file := &spillFile{files: s.files, path: path.Join(s.dir, rand.Text()+"-"+path.Base(name))}
	s.files.Put(file.path, "")
	return file, nil
}

type spillFile struct {
	files   *Files
	path    string
	content bytes.Buffer
}

func (f *spillFile) Name() string { return f.path }

func (f *spillFile) Write(p []byte) (int, error) {
	f.content.Write(p)
	f.files.Put(f.path, f.content.String())
	return len(p), nil
}

func (*spillFile) Close() error { return nil }

func (f *spillFile) Remove() error {
	target := fs.Target{Key: f.path, Path: f.path}
	return f.files.Remove(context.Background(), sandbox.Policy{Mode: sandbox.FullAccess}, target)
}
