package undo_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/hooks"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot/undo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

// obey takes each line of the latest message as a tool and its input.
func obey(r *modeltest.Request) modeltest.Reply {
	if dshtest.IsSummary(r) {
		return modeltest.Say("a summary")
	}
	var steps []string
	for _, message := range r.Messages {
		if message.Content == nil {
			continue
		}
		if _, task, ok := strings.Cut(*message.Content, "do\n"); ok {
			task, _, _ = strings.Cut(task, "\n\n") // What plugins add is sent in the same message.
			steps = strings.Split(task, "\n")
		} else if message.Role == "tool" && len(steps) > 0 {
			steps = steps[1:]
		}
	}
	if len(steps) == 0 {
		return modeltest.Say("done")
	}
	switch tool, input, _ := strings.Cut(steps[0], " "); tool {
	case "write", "read":
		path, content, _ := strings.Cut(input, " ")
		if tool == "read" {
			return modeltest.Use(tool, map[string]any{"file_path": path})
		}
		return modeltest.Use(tool, map[string]any{"file_path": path, "content": content + "\n"})
	case "subagent":
		return modeltest.Use(tool, map[string]any{"description": "help", "prompt": "do\n" + input})
	case "approved":
		return modeltest.Use("bash", map[string]any{
			"description": "run", "command": input, "sandbox_permissions": sandbox.FullAccess, "justification": "needed",
		})
	case "job":
		return modeltest.Use("bash", map[string]any{"description": "run", "command": input, "run_in_background": true})
	default:
		return modeltest.Use("bash", map[string]any{"description": "run", "command": input})
	}
}

type desk struct {
	*dshtest.Tree
	t       testing.TB
	agent   *agent.Agent
	options dshtest.Options
}

func newDesk(t testing.TB, limits string, files map[string]string) *desk {
	d := &desk{t: t, options: dshtest.Options{
		Plugins: []plugin.Definition{
			undo.Plugin(), fslocal.Plugin(), fstool.Plugin(), sandboxpolicy.Plugin(), sandboxlocal.Plugin(),
			subprocesslocal.Plugin(), shell.EnvPlugin(), bash.SandboxPlugin(), shelltool.Plugin(), jobslocal.Plugin(),
			jobstool.Plugin(), subagenttool.DelegatePlugin(), meter.Plugin(),
			compaction.Plugin(), compaction.CommandPlugin(), approval.Plugin(), project.Plugin(), hooks.Plugin(),
		},
		Patch: "- {id: sandbox-policy, config: {mode: danger-full-access}}\n" +
			"- {id: tool-subagent, config: {provider: spawn}}\n" +
			"- {id: undo, config: {" + limits + "}}",
		Model: obey, Home: t.TempDir(), Cwd: t.TempDir(),
	}}
	d.Tree = dshtest.Boot(t, d.options)
	d.agent = d.Agent()
	for name, content := range files {
		d.write(name, content)
	}
	return d
}

func (d *desk) restart() {
	d.Close()
	d.SkipAudit() // Each boot has a model of its own, which has seen only some of the requests.
	d.Tree = dshtest.Boot(d.t, d.options)
	d.SkipAudit()
	d.agent = d.Resume(d.agent.ID())
}

func (d *desk) write(name, content string) {
	dshtest.WriteFile(d.t, filepath.Join(d.Cwd, name), content)
}

func (d *desk) do(steps ...string) {
	require.Equal(d.t, session.Completed, d.Ask(d.agent, "do\n"+strings.Join(steps, "\n")).Kind)
}

func (d *desk) try(line string) (string, error) {
	return dshtest.Service(d.Tree, commands.Key).Run(d.t.Context(), d.agent, line)
}

func (d *desk) run(line string) string {
	output, err := d.try(line)
	require.NoError(d.t, err)
	return output
}

// files describes all that is in a directory.
func (d *desk) files(dir string) map[string]string {
	found := map[string]string{}
	require.NoError(d.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(d.t, err)
		info, err := entry.Info()
		require.NoError(d.t, err)
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			require.NoError(d.t, err)
			content = string(data)
		}
		found[strings.TrimPrefix(path, dir+"/")] = info.Mode().String() + " " + content
		return nil
	}))
	return found
}

func (d *desk) read(name string) string {
	_, content, _ := strings.Cut(d.files(d.Cwd)[name], " ")
	return content
}

// moment is all that an undo must bring back.
type moment struct {
	Files    map[string]string
	Messages []string
}

func (d *desk) now() moment {
	now := moment{Files: d.files(d.Cwd)}
	for _, message := range d.agent.Session().Surface().Messages {
		now.Messages = append(now.Messages, message.ID)
	}
	return now
}

func randomStep(random *rand.Rand) string {
	names := []string{"a", "b", "d", "d/a", "d/e", "d/e/f", "d.txt", "文件"}
	one, other, n := names[random.IntN(len(names))], names[random.IntN(len(names))], random.IntN(10)
	steps := []string{
		fmt.Sprintf("write %s %d", one, n),
		fmt.Sprintf("subagent write %s %d", one, n),
		fmt.Sprintf("bash echo %d > %s", n, one),
		fmt.Sprintf(`subagent bash printf '\0\377%d' >> %s`, n, one),
		fmt.Sprintf("bash rm -rf %s", one),
		fmt.Sprintf("bash rm -rf %s; mkdir -p %[1]s", one),
		fmt.Sprintf("bash rm -rf %s; ln -s %s %[1]s", one, other),
		fmt.Sprintf("bash mv %s %s", one, other),
		fmt.Sprintf("bash chmod 7%d0 %s", n%8, one),
	}
	return steps[random.IntN(len(steps))]
}

func TestUndoAndRedoRetraceAnyHistory(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, d := rand.New(rand.NewPCG(seed, 1)), newDesk(t, "", map[string]string{"a": "1", "d/a": "2"})
			var past, future []moment
			for range 40 {
				switch before, choice := d.now(), random.IntN(12); {
				case choice < 5:
					d.do(randomStep(random), randomStep(random), randomStep(random))
					past, future = append(past, before), nil
				case choice < 8 && len(past) > 0:
					assert.NotContains(t, d.run("/undo"), "Left")
					require.Equal(t, past[len(past)-1], d.now())
					past, future = past[:len(past)-1], append(future, before)
				case choice < 10 && len(future) > 0:
					assert.NotContains(t, d.run("/redo"), "Left")
					require.Equal(t, future[len(future)-1], d.now())
					past, future = append(past, before), future[:len(future)-1]
				case choice < 10:
					assert.Equal(t, len(future) == 0, d.run("/redo") == "There is nothing to redo.")
					if len(future) > 0 {
						past, future = append(past, before), future[:len(future)-1]
					}
				case choice == 10:
					d.run("/compact")
				case seed%2 == 0 && len(past) > 0:
					d.restart()
					require.Equal(t, before, d.now())
				}
			}
			_, err := session.Verify(d.agent.Session().Header(), d.agent.Session().Events())
			require.NoError(t, err)
		})
	}
}

func TestWhatThePersonChangedIsLeft(t *testing.T) {
	d := newDesk(t, "", map[string]string{"a": "a", "b": "b", "c": "c", "dir/x": "x"})
	d.do("bash echo 1 | tee a b c new dir/x")
	d.write("a", "mine")
	d.write("c", "c")
	outside := t.TempDir()
	require.NoError(t, os.Rename(filepath.Join(d.Cwd, "dir"), filepath.Join(outside, "dir")))
	require.NoError(t, os.Symlink(filepath.Join(outside, "dir"), filepath.Join(d.Cwd, "dir")))
	assert.Contains(t, d.run("/undo"), "2. Left as they are:\n  a (changed since)\n  dir/x (changed since)")
	assert.Equal(t, []string{"mine", "b", ""}, []string{d.read("a"), d.read("b"), d.read("new")})
	assert.Contains(t, d.files(outside)["dir/x"], " 1\n")

	d.write("new", "mine")
	assert.Contains(t, d.run("/redo"), "1. Left as they are:\n  new (changed since)")
	assert.Equal(t, []string{"1\n", "c", "mine"}, []string{d.read("b"), d.read("c"), d.read("new")})
}

func TestIgnoredFiles(t *testing.T) {
	d := newDesk(t, "", map[string]string{
		".git/HEAD": "ref: refs/heads/main", ".gitignore": "out\nown.cfg\n.env", "out/old": "old", "own.cfg": "old",
		".env": "A=1",
	})
	before := d.files(d.Cwd)
	d.do("bash rm .gitignore .env", "write own.cfg new")
	assert.NotContains(t, d.run("/diff"), "out/old")
	d.run("/undo")
	assert.Equal(t, before, d.files(d.Cwd))
}

func TestDiffAndRevert(t *testing.T) {
	d := newDesk(t, "", map[string]string{"a": "one\n", "b": "b\n"})
	d.do("read a")
	assert.Equal(t, "No files have been changed.", d.run("/diff"))
	assert.NoDirExists(t, filepath.Join(d.Home, "session-store", "snapshots"))
	d.do("subagent write a two", "subagent bash rm b")
	d.do("write a three")
	assert.Contains(t, d.run("/diff"), "deleted  b  +0 -1\n\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+three\n")
	assert.Contains(t, d.run("/diff last"), "-two\n+three")

	history := dshtest.Service(d.Tree, snapshot.HistoryKey)
	require.ErrorContains(t, history.Revert(t.Context(), d.agent, 2, "a"), "other changes since")
	require.NoError(t, history.Revert(t.Context(), d.agent, 0, "a"))
	assert.Equal(t, "one\n", d.read("a"))
	assert.NotContains(t, d.run("/diff"), "a/a")
	d.do("read a")
	requests := d.Model.Requests()
	assert.True(t, requests[len(requests)-1].Mentions("reverted changes that you made to a"))
}

func TestLimitsAreSaid(t *testing.T) {
	d := newDesk(t, "maxFiles: 2", map[string]string{"a": "a", "b": "b", "c": "c"})
	d.do("bash echo 1 > a", "write b 2")
	assert.Contains(t, d.run("/undo"), "not recorded, because the workspace has more than 2 files")
	assert.Equal(t, []string{"1\n", "b"}, []string{d.read("a"), d.read("b")})

	d = newDesk(t, "maxFileMb: 1", map[string]string{"big": strings.Repeat("x", 2<<20)})
	d.do("bash mv big moved")
	assert.Contains(t, d.run("/undo"), "moved (no copy was kept)")
	assert.FileExists(t, filepath.Join(d.Cwd, "moved"))
}

func TestRefusals(t *testing.T) {
	d := newDesk(t, "", map[string]string{".git/HEAD": "ref: refs/heads/main"})
	d.do("write .git/hooks/pre-commit true", "write a 1")
	require.NoError(t, sandbox.ModeSet.Append(d.agent.Session(), sandbox.ModeChange{Mode: sandbox.ReadOnly}))
	_, err := d.try("/undo")
	require.ErrorContains(t, err, "read-only")
	require.NoError(t, sandbox.ModeSet.Append(d.agent.Session(), sandbox.ModeChange{Mode: sandbox.WorkspaceWrite}))
	assert.Contains(t, d.run("/undo"), "1. Left as they are:\n  .git/hooks/pre-commit (the sandbox forbids it)")

	d = newDesk(t, "", nil)
	d.do("job sleep 600")
	_, err = d.try("/undo")
	require.ErrorContains(t, err, "still running")
}

func TestSnapshotsAreHiddenAndGoWithTheirSession(t *testing.T) {
	d := newDesk(t, "", map[string]string{"a": "private words"})
	d.SkipAudit()
	d.do("bash rm a")
	root := filepath.Join(d.Home, "session-store", "snapshots")
	require.Contains(t, fmt.Sprint(d.files(root)), "private words")
	policy := dshtest.Service(d.Tree, sandbox.PolicyKey).Resolve(d.agent)
	policy.Mode = sandbox.WorkspaceWrite
	assert.False(t, policy.CanRead(root))

	d.agent.Dispose()
	removal := dshtest.Service(d.Tree, session.Key).NewRemoval()
	defer removal.Close()
	require.NoError(t, removal.Add(nil, []string{d.agent.ID()}))
	require.NoError(t, removal.Commit())
	assert.NotContains(t, fmt.Sprint(d.files(root)), "private words")
}

func TestForkKeepsTheRewind(t *testing.T) {
	d := newDesk(t, "", nil)
	d.do("write a 1")
	d.do("write a 2")
	done := d.now()
	d.run("/undo")
	undone := d.now()
	forked, err := dshtest.Service(d.Tree, session.Key).Fork(d.agent.ID(), session.ForkOptions{})
	require.NoError(t, err)
	d.agent = d.Resume(forked.Header.ID)
	assert.Equal(t, undone, d.now())
	d.run("/redo")
	assert.Equal(t, done, d.now())
}

func BenchmarkSnapshot(b *testing.B) {
	d := newDesk(b, "", map[string]string{".git/HEAD": "ref: refs/heads/main", ".gitignore": "*.o\n/out\n"})
	for i := range 30_000 {
		d.write(fmt.Sprintf("src/%d/%d/file%d.go", i/1000, i/20, i), strings.Repeat("some code\n", 200))
	}
	store, policy := dshtest.Service(d.Tree, snapshot.Key), dshtest.Service(d.Tree, sandbox.PolicyKey).Resolve(d.agent)
	take := func() {
		id := snapshot.NewID("session")
		err := store.Begin(id)
		require.NoError(b, err)
		require.NoError(b, store.CoverWorkspace(b.Context(), policy, id))
	}
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, os.RemoveAll(filepath.Join(d.Home, "session-store", "snapshots")))
			take()
		}
	})
	b.Run("in a new process", func(b *testing.B) {
		d.do("read .gitignore") // A restart needs a session to resume.
		take()
		for b.Loop() {
			b.StopTimer()
			d.restart()
			store = dshtest.Service(d.Tree, snapshot.Key)
			d.write("edited", fmt.Sprint(rand.Int()))
			b.StartTimer()
			take()
		}
	})
	b.Run("warm", func(b *testing.B) {
		take()
		for b.Loop() {
			d.write("edited", fmt.Sprint(rand.Int()))
			take()
		}
	})
}
