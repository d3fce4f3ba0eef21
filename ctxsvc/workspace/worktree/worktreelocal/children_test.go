package worktreelocal_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot/undo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree/worktreelocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type object = map[string]any

// obey runs the command in <<...>> and answers with its output, or delegates the task in [[...]].
func obey(r *modeltest.Request) modeltest.Reply {
	said := strings.Join(r.Texts("user"), "\n")
	task, command := regexp.MustCompile(`\[\[(.*)\]\]`).FindStringSubmatch(said), regexp.MustCompile(`<<(.*)>>`).FindStringSubmatch(said)
	switch {
	case dshtest.IsTitle(r):
		return modeltest.Say("A title")
	case r.Step() > 0 && r.Mentions("then fail"):
		return modeltest.Reply{Status: 400}
	case r.Step() > 0:
		return modeltest.Say(r.LastResult())
	case task != nil:
		return modeltest.Use("subagent", object{"description": "help", "prompt": task[1], "isolation": "worktree", "run_in_background": false})
	case command == nil:
		return modeltest.Use("write", object{"file_path": "new", "content": "written\n"})
	}
	return modeltest.Use("bash", object{"description": "run", "command": command[1]})
}

// project is a repository in which the real program runs a workflow.
type project struct {
	*dshtest.World
	t testing.TB
}

func newProject(t testing.TB, model modeltest.Script, setup string) project {
	needGit(t)
	p := project{dshtest.NewWorld(t, model), t}
	p.sh(setup + "\ngit config user.name t; git config user.email t@example.invalid")
	return p
}

func (p project) sh(script string) string { p.t.Helper(); return sh(p.t, p.Cwd, script) }

func (p project) start(script string) *dshtest.Process {
	file := filepath.Join(p.t.TempDir(), "script.js")
	const prelude = "const run = (command, more) => agent(`<<${command}>>`, {isolation: 'worktree', label: 'job', ...more})\n"
	dshtest.WriteFile(p.t, file, prelude+script)
	return p.Start("workflow", "run", file)
}

func (p project) run(script string, exit int) *dshtest.Process {
	p.t.Helper()
	process := p.start(script)
	require.Equal(p.t, exit, process.Exit(), "%s%s", process.Output(), process.Errors())
	return process
}

func (p project) resume(of *dshtest.Process) *dshtest.Process {
	p.t.Helper()
	process := p.Run("workflow", "resume", regexp.MustCompile(`run (\S+) of`).FindStringSubmatch(of.Errors())[1])
	require.Equal(p.t, 0, process.Exit(), process.Errors())
	return process
}

func (p project) branches() string {
	return p.sh("git branch --list 'dsh/*' --format='%(refname:short)'")
}

func TestChildrenEditOneFileAtOnce(t *testing.T) {
	for _, backend := range []string{"auto", "landlock"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, obey, committed+"echo uncommitted >> b")
			dshtest.WriteFile(t, p.Home+"/cordis.patch.yml", "- {id: sandbox, config: {backend: "+backend+"}}")
			process := p.start(`return parallel([5, 15, 25].map(n => () => run(
				"git checkout -q -- . && sed 's/^" + n + "$/changed/' a > c && mv c a && git commit -qam mine && git log --oneline; " +
				"echo x > ` + p.Cwd + `/b; touch ` + p.Cwd + `/.git/x")))`)
			if process.Exit(); backend == "landlock" && strings.Contains(process.Errors(), "SANDBOX_UNAVAILABLE") {
				t.Skip("this system has no Landlock")
			}
			require.Equal(t, 0, process.Exit(), process.Errors())
			assert.Equal(t, 3, strings.Count(process.Output(), " mine"), process.Output())
			assert.Equal(t, "3\nb\nuncommitted", p.sh("grep -c changed a; cat b"))
			assert.NoFileExists(t, p.Cwd+"/.git/x")
			assert.Empty(t, p.branches())
		})
	}
}

func TestAScriptResolvesAConflict(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, committed)
	first := p.run(`
		const [one, two, three] = await parallel(['one', 'two', 'three'].map(word => () => run('echo ' + word + ' > b', {merge: false})))
		await merge(one)
		await discard(three)
		try {
			await merge(two)
		} catch (error) {
			await run('git cherry-pick ' + error.branch + '; grep -v "^[<=>]" b > c; mv c b')
			await discard(error)
			return [error.code, error.changes.conflicts, two.changes.files]
		}`, 0)
	assert.JSONEq(t, `["MERGE_CONFLICT", ["b"], ["b"]]`, first.Output())
	assert.Equal(t, "one\ntwo", p.sh("cat b"))
	assert.Empty(t, p.branches())

	p.sh("echo since > b")
	requests := len(p.Model.Requests())
	assert.Equal(t, first.Output(), p.resume(first).Output())
	assert.Equal(t, "since", p.sh("cat b"))
	assert.Len(t, p.Model.Requests(), requests)
}

func TestWorkThatIsNotMergedIsNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, committed)
	// Each waits until the other has its copy.
	meet := "touch $TMPDIR/$1; until [ -e $TMPDIR/one -a -e $TMPDIR/two ]; do sleep .01; done; echo $1 > b"
	process := p.run(`return parallel([
		() => run('set one; `+meet+`'), () => run('set two; `+meet+`'), () => run('echo half > c # then fail')])`, 2)
	assert.Equal(t, 2, strings.Count(process.Output(), "null"))
	assert.Contains(t, []string{"one", "two"}, p.sh("cat b"))
	assert.NoFileExists(t, p.Cwd+"/c")
	branches := strings.Fields(p.branches())
	require.Len(t, branches, 2)
	for _, branch := range branches {
		assert.Contains(t, process.Errors(), branch)
	}
}

func TestIsolationWithoutARepository(t *testing.T) {
	t.Parallel()
	p := project{dshtest.NewWorld(t, obey), t}
	assert.Contains(t, p.run(`await run('touch a')`, 1).Errors(), "run git init there")
	p.run(`await run('touch a', {isolation: 'auto'})`, 0)
	assert.FileExists(t, p.Cwd+"/a")
}

func TestAnIsolatedChildIsolatesItsOwn(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, committed)
	process := p.Headless("[[ [[<<echo deep >> b>>]] ]]")
	require.Equal(t, 0, process.Exit(), process.Errors())
	assert.Equal(t, 2, strings.Count(process.Output(), "[worktree: merged b]"), process.Output())
	assert.Equal(t, "b\ndeep", p.sh("cat b"))
}

func TestAKilledChildRunsAgainInCleanFiles(t *testing.T) {
	t.Parallel()
	var working atomic.Pointer[string]
	killed := make(chan struct{})
	p := newProject(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() > 0 && r.Mentions("second") && working.CompareAndSwap(nil, new(strings.TrimSpace(r.LastResult()))) {
			<-killed
		}
		return obey(r)
	}, committed)
	p.SkipAudit() // The kill cuts a log short.
	process := p.start(`await run('echo first >> b'); await run('echo second >> b; pwd')`)
	dshtest.Eventually(t, func() bool { return working.Load() != nil }, "the second child has written")
	require.NoError(t, process.Process.Kill())
	process.Exit()
	close(killed)

	p.resume(process)
	assert.Equal(t, "b\nfirst\nsecond", p.sh("cat b"))
	assert.Empty(t, p.branches())
	assert.NoDirExists(t, *working.Load())
}

func TestAKillDuringAMerge(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, committed)
	p.SkipAudit() // The kill cuts a log short.
	before := contents(t, p.Cwd)
	process := p.start(`await run('echo once >> b; mkdir d; for i in $(seq 300); do echo $i > d/$i; done')`)
	for deadline := time.Now().Add(dshtest.Timeout); ; time.Sleep(100 * time.Microsecond) {
		if _, err := os.Stat(p.Cwd + "/d"); err == nil || time.Now().After(deadline) {
			break
		}
	}
	require.NoError(t, process.Process.Kill())
	process.Exit()
	dshtest.Eventually(t, func() bool {
		scripts, _ := filepath.Glob(p.Home + "/worktrees/*/pending/rollback")
		records, _ := filepath.Glob(p.Home + "/worktrees/*/merged/*")
		return len(scripts) == 0 || len(records) > 0
	}, "the merge is taken back, unless it had finished")
	if after := contents(t, p.Cwd); len(after) != len(before)+300 {
		assert.Equal(t, before, after)
	}

	requests := len(p.Model.Requests())
	p.resume(process)
	assert.Equal(t, "b\nonce", p.sh("cat b"))
	assert.Len(t, contents(t, p.Cwd), len(before)+300)
	assert.Len(t, p.Model.Requests(), requests, "the child does not run again")
	assert.Empty(t, p.branches())
}

func TestAMergeCanBeUndone(t *testing.T) {
	t.Parallel()
	needGit(t)
	tree := dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{
			worktreelocal.Plugin(), fslocal.Plugin(), fstool.Plugin(), sandboxpolicy.Plugin(), sandboxlocal.Plugin(),
			subprocesslocal.Plugin(), undo.Plugin(), subagenttool.DelegatePlugin(),
		},
		Patch: "- {id: sandbox-policy, config: {mode: danger-full-access}}\n- {id: tool-subagent, config: {provider: spawn}}",
		Env:   []string{"HOME=" + t.TempDir()}, Model: obey,
	})
	sh(t, tree.Cwd, committed)
	a := tree.Agent()
	tree.Ask(a, "[[write a file]]")
	command := func(line string) string {
		output, err := dshtest.Service(tree, commands.Key).Run(t.Context(), a, line)
		require.NoError(t, err)
		return output
	}
	require.FileExists(t, tree.Cwd+"/new")
	assert.Contains(t, command("/diff"), "+written")
	command("/undo")
	assert.NoFileExists(t, tree.Cwd+"/new")
}

// BenchmarkFiftyChildren has each change one file of 30,000.
func BenchmarkFiftyChildren(b *testing.B) {
	for _, isolation := range []string{"undefined", "'worktree'"} {
		b.Run(strings.Trim(isolation, "'"), func(b *testing.B) {
			p := newProject(b, obey, "git init -q; git config gc.auto 0")
			for i := range 30_000 {
				dshtest.WriteFile(b, fmt.Sprintf("%s/%d/%d", p.Cwd, i/30, i%30), strings.Repeat(fmt.Sprintln(i), 200))
			}
			p.sh("git add -A; git commit -qm one; git gc -q")
			file := filepath.Join(b.TempDir(), "script.js")
			dshtest.WriteFile(b, file, `const isolation = `+isolation+`
				await parallel(Array.from({length: 50}, (_, i) => () => agent('<<echo x >> ' + i + '/0>>', isolation && {isolation})))`)
			dshtest.Binary(b) // The build must not be timed.
			for b.Loop() {
				output, err := p.Command("workflow", "run", file).CombinedOutput() // A test's time limit is too short.
				require.NoError(b, err, "%s", output)
			}
			require.Equal(b, "50", p.sh("git diff --name-only | wc -l"))
		})
	}
}
