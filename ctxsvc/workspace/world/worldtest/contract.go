package worldtest

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// CheckFiles tests what tools expect of any [fs.FS]. Each world that open returns must have
// an empty directory as its Cwd, whose path has no links in it, and a UserHome.
func CheckFiles(t *testing.T, open func(*testing.T) world.World) {
	for name, check := range map[string]func(contract){
		"paths":     contract.checkPaths,
		"reading":   contract.checkReading,
		"guards":    contract.checkGuards,
		"atomicity": contract.checkAtomicity,
		"removal":   contract.checkRemoval,
		"policy":    contract.checkPolicy,
		"glob":      contract.checkGlob,
		"grep":      contract.checkGrep,
	} {
		t.Run(name, func(t *testing.T) {
			w := open(t)
			policy := sandbox.Policy{Mode: sandbox.WorkspaceWrite, Workspace: w.Cwd, Writable: []string{w.Cwd}}
			check(contract{w, t, t.Context(), policy})
		})
	}
}

// contract is one check's world. A check changes a copy of it to call with another context or policy.
type contract struct {
	world.World
	t      *testing.T
	ctx    context.Context
	policy sandbox.Policy
}

func (c contract) cancelled() contract {
	ctx, cancel := context.WithCancel(c.ctx)
	cancel()
	c.ctx = ctx
	return c
}

func (c contract) target(name string) fs.Target {
	target, err := c.Files.Resolve(c.t.Context(), c.Cwd, name)
	require.NoError(c.t, err)
	return target
}

func (c contract) write(name, content string, guard fs.Guard) (fs.Version, error) {
	replace := func(io.Reader, int64) (string, error) { return content, nil }
	return c.Files.Update(c.ctx, c.policy, c.target(name), guard, replace)
}

func (c contract) put(name, content string) fs.Version {
	version, err := c.write(name, content, fs.Guard{})
	require.NoError(c.t, err)
	return version
}

func (c contract) content(name string) string {
	file, _, err := c.Files.Open(c.ctx, c.policy, c.target(name))
	require.NoError(c.t, err)
	defer file.Close()
	data, err := io.ReadAll(file)
	require.NoError(c.t, err)
	return string(data)
}

func (c contract) openError(name string) error {
	file, _, err := c.Files.Open(c.ctx, c.policy, c.target(name))
	if err != nil {
		return err
	}
	return file.Close()
}

func (c contract) remove(name string) error { return c.Files.Remove(c.ctx, c.policy, c.target(name)) }

func (c contract) query(root, glob string) fs.Query {
	return fs.Query{Root: c.target(root), Label: root, Glob: glob, MaxBytes: 1 << 20}
}

func (c contract) checkPaths() {
	file := path.Join(c.Cwd, "a/b")
	for _, name := range []string{file, "a/b", "./a//b/", "a/missing/../b"} {
		assert.Equal(c.t, fs.Target{Key: file, Path: file}, c.target(name), name)
	}
	assert.Equal(c.t, path.Join(c.UserHome, "a"), c.target("~/a").Path)

	c.put("a/b", "")
	assert.True(c.t, c.CanWorkIn(c.ctx, c.Cwd+"/a"))
	assert.False(c.t, c.CanWorkIn(c.ctx, file))
	assert.True(c.t, c.SameDir(c.ctx, c.Cwd, c.Cwd+"/a/.."))
	assert.False(c.t, c.SameDir(c.ctx, c.Cwd, c.Cwd+"/a"))
	assert.False(c.t, c.SameDir(c.ctx, c.Cwd+"/gone", c.Cwd+"/gone"))
}

func (c contract) checkReading() {
	c.put("d/b/deep", "")
	version := c.put("d/a", "四\r\n\x00")
	assert.Equal(c.t, "四\r\n\x00", c.content("d/a"))
	info, err := c.Files.Stat(c.ctx, c.Cwd+"/d/a")
	require.NoError(c.t, err)
	assert.Equal(c.t, fs.Info{Size: 6, Version: version, ModifiedMs: info.ModifiedMs, Mode: info.Mode}, info)
	entries, err := c.Files.List(c.ctx, c.policy, c.target("d"))
	require.NoError(c.t, err)
	assert.Equal(c.t, []fs.Entry{{Name: "a"}, {Name: "b", IsDir: true}}, entries)

	assert.ErrorIs(c.t, c.openError("missing/a"), fs.NotFound)
	assert.ErrorIs(c.t, c.openError("d/a/below"), fs.NotDirectory)
	assert.ErrorIs(c.t, c.openError("d"), fs.NotRegularFile)
	_, err = c.Files.List(c.ctx, c.policy, c.target("d/a"))
	assert.ErrorIs(c.t, err, fs.NotDirectory)
	info, err = c.Files.Stat(c.ctx, c.Cwd+"/missing")
	assert.ErrorIs(c.t, err, fs.NotFound)
	assert.Zero(c.t, info)
}

func (c contract) checkGuards() {
	first, err := c.write("a", "one", fs.Guard{IfAbsent: true})
	require.NoError(c.t, err)
	second, err := c.write("a", "two", fs.Guard{IfVersion: first})
	require.NoError(c.t, err)
	assert.NotEqual(c.t, first, second)

	_, err = c.write("a", "lost", fs.Guard{IfAbsent: true})
	assert.ErrorIs(c.t, err, fs.NotObserved)
	_, err = c.write("a", "lost", fs.Guard{IfVersion: first})
	assert.ErrorIs(c.t, err, fs.StaleVersion)
	_, err = c.write("missing", "lost", fs.Guard{IfVersion: second})
	assert.ErrorIs(c.t, err, fs.StaleVersion)
	_, err = c.cancelled().write("a", "lost", fs.Guard{})
	assert.ErrorIs(c.t, err, fs.Aborted)
	_, err = c.write(".", "lost", fs.Guard{})
	assert.ErrorIs(c.t, err, fs.NotRegularFile)
	assert.Equal(c.t, "two", c.content("a"))

	refuse := func(io.Reader, int64) (string, error) { return "lost", fs.EditNotFound.Errorf("no") }
	_, err = c.Files.Update(c.ctx, c.policy, c.target("new/a"), fs.Guard{}, refuse)
	assert.ErrorIs(c.t, err, fs.EditNotFound)
	assert.ErrorIs(c.t, c.openError("new"), fs.NotFound, "a refused change makes no directory")
}

func (c contract) checkAtomicity() {
	const writers = 8
	c.put("a", "")
	target := c.target("a")
	appendOne := func(old io.Reader, _ int64) (string, error) {
		data, err := io.ReadAll(old)
		return string(data) + "x", err
	}
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			_, err := c.Files.Update(c.ctx, c.policy, target, fs.Guard{}, appendOne)
			assert.NoError(c.t, err)
		})
	}
	running.Wait()
	assert.Equal(c.t, strings.Repeat("x", writers), c.content("a"))
}

func (c contract) checkRemoval() {
	c.put("d/a", "kept")
	assert.ErrorIs(c.t, c.remove("d"), fs.IOError, "the directory is not empty")
	assert.ErrorIs(c.t, c.cancelled().remove("d/a"), fs.Aborted)
	assert.Equal(c.t, "kept", c.content("d/a"))
	for _, name := range []string{"d/a", "d"} {
		require.NoError(c.t, c.remove(name))
		assert.ErrorIs(c.t, c.openError(name), fs.NotFound)
		assert.ErrorIs(c.t, c.remove(name), fs.NotFound)
	}
}

func (c contract) checkPolicy() {
	for _, name := range []string{"open", "protected/a", "hidden/a"} {
		c.put(name, "text")
	}
	c.policy.Protected = []string{c.Cwd + "/protected"}
	c.policy.Hidden = []string{c.Cwd + "/hidden"}
	refusesChanges := func(name string) {
		_, err := c.write(name, "lost", fs.Guard{})
		assert.ErrorIs(c.t, err, fs.SandboxDenied, name)
		assert.ErrorIs(c.t, c.remove(name), fs.SandboxDenied, name)
	}
	refusesChanges("protected/a")
	refusesChanges("hidden/a")
	refusesChanges("../outside")
	c.policy.Mode = sandbox.ReadOnly
	refusesChanges("open")

	assert.Equal(c.t, "text", c.content("protected/a"))
	assert.ErrorIs(c.t, c.openError("hidden/a"), fs.SandboxDenied)
	_, err := c.Files.List(c.ctx, c.policy, c.target("hidden"))
	assert.ErrorIs(c.t, err, fs.SandboxDenied)
	found, err := c.Files.Glob(c.ctx, c.policy, c.query(".", ""))
	require.NoError(c.t, err)
	assert.ElementsMatch(c.t, []string{"open", "protected/a"}, found.Items)
	_, err = c.Files.Grep(c.ctx, c.policy, c.query("hidden/a", ""), "text")
	assert.ErrorIs(c.t, err, fs.SandboxDenied)
}

func (c contract) checkGlob() {
	// The order of the names is that of the writes, so that a coarse clock gives the same.
	for _, name := range []string{"src/.hg/a.go", "src/a.go", "src/b.txt", "src/deep/c.go"} {
		c.put(name, "")
	}
	for glob, want := range map[string][]string{
		"*.go":        {"src/a.go", "src/deep/c.go"},
		"/*.{go,txt}": {"src/a.go", "src/b.txt"},
		"src/deep/*":  {"src/deep/c.go"},
		"!*.go":       {"src/b.txt"},
	} {
		found, err := c.Files.Glob(c.ctx, c.policy, c.query("src", glob))
		require.NoError(c.t, err)
		assert.Equal(c.t, want, found.Items, glob)
	}
	_, err := c.Files.Glob(c.ctx, c.policy, c.query("src", "{"))
	assert.ErrorIs(c.t, err, fs.InvalidPattern)
	_, err = c.Files.Glob(c.ctx, c.policy, c.query("missing", "*"))
	assert.ErrorIs(c.t, err, fs.NotFound)
	_, err = c.Files.Glob(c.cancelled().ctx, c.policy, c.query("src", "*"))
	assert.Error(c.t, err)
}

func (c contract) checkGrep() {
	c.put("b.txt", "hay\r\nneedle 1\r\nneedle 2")
	c.put("a/c.txt", "needle 3\n")
	c.put("binary", "\x00\nneedle 4\n")
	query := c.query(".", "")
	found, err := c.Files.Grep(c.ctx, c.policy, query, `^needle \d$`)
	require.NoError(c.t, err)
	var lines []string
	for _, match := range found.Items {
		lines = append(lines, fmt.Sprintf("%s:%d:%s", match.Path, match.LineNumber, match.Line))
	}
	assert.Equal(c.t, []string{"a/c.txt:1:needle 3", "b.txt:2:needle 1", "b.txt:3:needle 2"}, lines)

	_, err = c.Files.Grep(c.ctx, c.policy, query, "(")
	assert.ErrorIs(c.t, err, fs.InvalidPattern)
	query.MaxBytes = 10
	_, err = c.Files.Grep(c.ctx, c.policy, query, "needle")
	assert.ErrorIs(c.t, err, fs.SearchOverflow)
}
