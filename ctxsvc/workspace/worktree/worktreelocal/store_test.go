package worktreelocal_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree/worktreelocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

// sh runs a script as the user would, outside the sandbox.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.invalid", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.invalid",
	}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

const committed = "git init -q; seq 30 > a; echo b > b; git add -A; git commit -qm one\n"

// contents describes all that is in a directory, but for repositories.
func contents(t testing.TB, root string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return filepath.SkipDir
		case entry.Name() == ".git" || entry.IsDir():
			return nil
		}
		if target, err := os.Readlink(path); err == nil {
			found[path[len(root)+1:]] = "-> " + target
			return nil
		}
		info, _ := entry.Info()
		content, err := os.ReadFile(path)
		found[path[len(root)+1:]] = fmt.Sprintf("%t %s", info.Mode()&0o100 != 0, content)
		return err
	}))
	return found
}

func needGit(t testing.TB) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("install git to run this")
	}
}

// rig is a store, and a parent that works in a directory of a project.
type rig struct {
	*testing.T
	tree    *dshtest.Tree
	store   worktree.Store
	policy  sandbox.Policy
	project string
	tasks   int
}

func newRig(t *testing.T, setup, workspace string) *rig {
	t.Parallel()
	needGit(t)
	r := &rig{T: t}
	r.tree = dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{
			worktreelocal.Plugin(), fslocal.Plugin(), sandboxpolicy.Plugin(), sandboxlocal.Plugin(), subprocesslocal.Plugin(),
		},
		Env:   []string{"HOME=" + t.TempDir()},
		Patch: "- {id: sandbox-policy, config: {mode: workspace-write}}\n- {id: worktree-local, config: {maxIgnoredMb: 1}}",
	})
	if _, err := dshtest.Service(r.tree, sandbox.Key).(sandbox.Describer).Backend(); err != nil && os.Getenv("DSH_TEST_SANDBOX") == "" {
		t.Skip("install bubblewrap to run this")
	}
	r.project, r.store = r.tree.Cwd, dshtest.Service(r.tree, worktree.Key)
	r.sh(setup)
	parent := r.tree.Start(agent.Spec{Header: session.Header{Cwd: filepath.Join(r.project, workspace)}})
	r.policy = dshtest.Service(r.tree, sandbox.PolicyKey).Resolve(parent)
	return r
}

func (r *rig) sh(script string) string { r.Helper(); return sh(r, r.project, script) }

func (r *rig) open() worktree.Tree {
	r.Helper()
	r.tasks++
	tree, err := r.store.Open(r.Context(), r.policy, worktree.Request{ID: fmt.Sprint(r.tasks), Label: "Fix it"})
	require.NoError(r, err)
	return tree
}

func (r *rig) close(tree worktree.Tree) worktree.Work {
	r.Helper()
	work, err := r.store.Close(r.Context(), r.policy, tree)
	require.NoError(r, err)
	return work
}

// work has a child run a script.
func (r *rig) work(script string) worktree.Work {
	r.Helper()
	tree := r.open()
	sh(r, tree.Dir, script)
	return r.close(tree)
}

func (r *rig) merge(work worktree.Work) worktree.Outcome {
	r.Helper()
	outcome, err := r.store.Merge(r.Context(), r.policy, work)
	require.NoError(r, err)
	return outcome
}

func (r *rig) branches() string { return r.sh("git branch --list 'dsh/*' --format='%(refname:short)'") }

func TestEveryKindOfChangeIsMerged(t *testing.T) {
	r := newRig(t, committed+`mkdir d; echo x > d/x; echo f > f; seq 100 > moved; echo old > quiet; echo s > secret; git add -A
		git commit -qm two; chmod 600 secret; echo staged >> b; git add b; echo unstaged >> b; echo u > untracked
		git update-index --assume-unchanged quiet; echo hidden > quiet`, "")
	const state = "git rev-parse HEAD; git symbolic-ref HEAD; cksum < .git/index"
	before := r.sh(state)
	tree := r.open()
	assert.Equal(t, contents(t, r.project), contents(t, tree.Dir))
	assert.Empty(t, sh(t, tree.Dir, "git status --porcelain"))
	sh(t, tree.Dir, `sed -i.bak 's/^2$/child/' a; rm a.bak; git commit -qam mine; git mv moved 'né w'; rm untracked; chmod +x b
		printf '\000\001' > binary; ln -s a link; rm -r d; echo now a file > d; rm f; mkdir f; echo in > f/in; echo t >> secret`)
	want := contents(t, tree.Dir)
	work := r.close(tree)
	assert.Regexp(t, `^dsh/fix-it-[0-9a-f]{8}$`, r.branches())

	r.sh(`sed -i.bak 's/^29$/parent/' a; rm a.bak; echo 101 >> moved`)
	want["a"] = strings.Replace(want["a"], "29", "parent", 1)
	want["né w"] += "101\n"
	require.Empty(t, r.merge(work))
	assert.Equal(t, want, contents(t, r.project))
	assert.Equal(t, before, r.sh(state))
	assert.Contains(t, r.sh("ls -l secret"), "-rw-------")
	assert.Empty(t, r.branches())

	r.sh("rm binary")
	require.Empty(t, r.merge(work))
	assert.NoFileExists(t, r.project+"/binary", "work is merged once")

	r.tree.Close()
	assert.NoDirExists(t, filepath.Dir(tree.Root))
}

func TestWorkThatCannotBeMergedChangesNothing(t *testing.T) {
	for name, c := range map[string]struct{ child, parent, conflict string }{
		"the same line":      {"echo child > b", "echo parent > b", "b"},
		"a deleted file":     {"echo child >> b", "rm b", "b"},
		"binary files":       {`printf '\000a' > bin`, `printf '\000b' > bin`, "bin"},
		"an ignored file":    {"echo child > local; rm .gitignore", "echo mine > local", "local"},
		"a hook of the user": {"mkdir hooks; echo x > hooks/pre-commit", "git config core.hooksPath hooks", "hooks/pre-commit"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, committed+"echo local > .gitignore", "")
			work := r.work("echo new > 0; echo more >> a; " + c.child)
			r.sh(c.parent)
			before := contents(t, r.project)
			assert.Equal(t, []string{c.conflict}, r.merge(work).Conflicts)
			assert.Equal(t, before, contents(t, r.project))
			assert.Equal(t, "new", r.sh("git show "+work.Branch+":0"))
			require.NoError(t, r.store.Discard(t.Context(), r.policy, work))
			assert.Empty(t, r.branches())
		})
	}
}

func TestAMergeThatFailsMidwayIsTakenBack(t *testing.T) {
	r := newRig(t, committed+"mkdir z; echo x > z/x; ln -s a link; echo '*.o' > .gitignore", "")
	work := r.work("echo more >> a; rm b; mkdir -p new/dir; echo n > \"new/dir/it's\"; ln -sf b link; rm -r z; echo file > z")
	r.sh("echo built > z/x.o")
	before := contents(t, r.project)
	_, err := r.store.Merge(t.Context(), r.policy, work)
	require.ErrorContains(t, err, "cannot change z")
	assert.Equal(t, before, contents(t, r.project))
	assert.NoDirExists(t, r.project+"/new")

	r.sh("rm z/x.o")
	require.Empty(t, r.merge(work))
	assert.Equal(t, "file", r.sh("cat z"))
}

func TestLayouts(t *testing.T) {
	const withSubmodule = `mkdir lib top; cd lib; ` + committed + `cd ../top; git init -q
		git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm one`
	for name, c := range map[string]struct{ setup, workspace, file string }{
		"no commit":           {"git init -q; echo b > b", "", "b"},
		"a subdirectory":      {committed + "mkdir sub; echo b > sub/b", "sub", "b"},
		"a linked worktree":   {"mkdir main; cd main; " + committed + "git worktree add -q ../linked", "linked", "b"},
		"around a submodule":  {withSubmodule, "top", "sub/b"},
		"inside a submodule":  {withSubmodule, "top/sub", "b"},
		"a nested repository": {committed + "git init -q inner; echo b > inner/b", "", "inner/b"},
		"a split index":       {committed + "git config core.splitIndex true; git update-index --split-index", "", "b"},
		"a sparse checkout":   {committed + "mkdir d; echo x > d/x; git add d; git commit -qm two; git sparse-checkout set --sparse-index e", "", "b"},
		"SHA-256":             {"git init -q --object-format=sha256; " + committed, "", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.setup, c.workspace)
			want := contents(t, r.project)
			want[filepath.Join(c.workspace, c.file)] += "child\n"
			want[filepath.Join(c.workspace, "made/new")] = "false n\n"
			work := r.work("echo child >> " + c.file + "; git commit -qam mine; git log >/dev/null; git init -q made; echo n > made/new")
			require.Empty(t, r.merge(work))
			assert.Equal(t, want, contents(t, r.project))
		})
	}
}

func TestWorkspacesWithoutWorktrees(t *testing.T) {
	for setup, message := range map[string]string{
		"mkdir sub":                             "run git init there",
		committed + "mkdir sub; git branch dsh": "git branch -m dsh",
		committed + "echo sub > .gitignore; mkdir sub; echo x > sub/x": "git ignores",
	} {
		t.Run(message, func(t *testing.T) {
			r := newRig(t, setup, "sub")
			_, err := r.store.Open(t.Context(), r.policy, worktree.Request{ID: "1"})
			assert.ErrorIs(t, err, worktree.Unavailable)
			assert.ErrorContains(t, err, message)
		})
	}
}

func TestAChildInASubdirectoryCannotChangeWhatIsAbove(t *testing.T) {
	r := newRig(t, committed+"mkdir sub", "sub")
	r.policy.Writable = r.policy.Projects // The project lies in the temporary directory.
	assert.Equal(t, []string{"b"}, r.merge(r.work("echo x > ../b")).Conflicts)
}

func TestDependenciesAreCopies(t *testing.T) {
	r := newRig(t, committed+`printf 'node_modules/\n.venv\nbig/\n*.o\n' > .gitignore; mkdir -p node_modules/p .venv/bin big src
		head -c 2000000 /dev/zero | tee node_modules/p/large > big/file; echo p > node_modules/p/index.js; ln -s "$PWD/a" node_modules/own
		echo "#!$PWD/.venv/bin/python" > .venv/bin/pip; echo o > src/x.o`, "")
	before := contents(t, r.project)
	tree := r.open()
	assert.Equal(t, []string{"big"}, tree.Omitted)
	assert.Equal(t, "#!"+tree.Root+"/.venv/bin/python\n"+tree.Root+"/a\no",
		sh(t, tree.Dir, "cat .venv/bin/pip; readlink node_modules/own; cat src/x.o"))
	fresh := contents(t, tree.Dir)
	sh(t, tree.Dir, "echo patched >> node_modules/p/index.js; mkdir node_modules/q; touch node_modules/q/q y.o; rm .venv/bin/pip")
	assert.Empty(t, r.close(tree).Files)
	assert.Equal(t, before, contents(t, r.project))

	next := r.open()
	assert.Equal(t, tree.Root, next.Root)
	assert.Equal(t, fresh, contents(t, next.Dir), "nothing of the last child is left")
	r.close(next)
}

func TestProgramsThatARepositoryNamesStayInTheSandbox(t *testing.T) {
	// The filter is needed for right results. It can write neither the project nor the temporary directory.
	r := newRig(t, committed+`echo 'b filter=upper merge=own' > .gitattributes; mark="touch $PWD/ran 2>/dev/null"
		git config filter.upper.clean "$mark; tr a-z A-Z"; git config filter.upper.smudge "$mark; tr A-Z a-z"
		git config merge.own.driver "$mark"; git config core.fsmonitor "$mark"
		for hook in reference-transaction post-index-change post-checkout; do
			printf '#!/bin/sh\n%s\n' "$mark" > .git/hooks/$hook; chmod +x .git/hooks/$hook; done; seq 20 > b`, "")
	work := r.work(`echo child >> b; git config filter.own.clean "touch ` + r.project + `/ran"; echo '* filter=own' > .git/info/attributes`)
	r.sh("(echo parent; cat b) > c; mv c b")
	assert.Equal(t, "CHILD", r.sh("git cat-file blob "+work.Branch+":b | tail -1"))
	require.Empty(t, r.merge(work))
	assert.Equal(t, "parent\nchild", r.sh("head -1 b; tail -1 b"))
	assert.NoFileExists(t, r.project+"/ran")
}

func TestACommitFromElsewhereMergesOnce(t *testing.T) {
	r := newRig(t, committed+"echo uncommitted >> b", "")
	base, err := r.store.Snapshot(t.Context(), r.policy)
	require.NoError(t, err)
	far := t.TempDir()
	commit := sh(t, far, "git clone -qs "+r.project+" .; git checkout -q "+base+
		"; echo far >> b; git commit -qam far; git push -q origin HEAD:refs/heads/far; git rev-parse HEAD")
	for range 2 {
		require.Empty(t, r.merge(worktree.Work{ID: "far", Base: base, Commit: commit}))
	}
	assert.Equal(t, "b\nuncommitted\nfar", r.sh("cat b"))
}

func TestAMergeDropsEarlierAttemptsButNotAPersonsWork(t *testing.T) {
	r := newRig(t, committed, "")
	attempt := func(script string) worktree.Work {
		r.tasks = 0
		return r.work(script)
	}
	attempt("echo lost > c")
	amended := attempt("echo amended > c")
	r.sh("git checkout -q " + amended.Branch + "; git commit -q --amend --no-edit; git checkout -q -")
	other := r.work("echo other > d")
	require.Empty(t, r.merge(attempt("echo last > c")))
	assert.ElementsMatch(t, []string{amended.Branch, other.Branch}, strings.Fields(r.branches()))
}

func TestIgnoredFilesThatAChildTracksAreMerged(t *testing.T) {
	r := newRig(t, committed+"echo '*.log' > .gitignore; echo old > old.log; echo mine > mine.log; git add -f old.log", "")
	work := r.work("git mv old.log moved.log; echo new | tee new.log gone.log junk.log; git add -f new.log gone.log; rm gone.log")
	require.Empty(t, r.merge(work))
	assert.Equal(t, "mine.log:mine\nmoved.log:old\nnew.log:new", r.sh("grep . *.log"))
	require.Empty(t, r.merge(r.work("echo damaged > .git/index; echo c > c")))
	assert.Equal(t, "c\nold", r.sh("cat c moved.log"))
}

func TestFilesThatAChildMovesToIgnoredNamesAreMerged(t *testing.T) {
	r := newRig(t, committed+`printf '*.log\nout/\n' > .gitignore; echo old > old.log; git add -f old.log
		echo unsaved > notes; echo logo | tee logo logo.log`, "")
	work := r.work("mv old.log moved.log; mkdir out; mv notes out/; sleep 0.05; cp logo out/built; rm logo; echo junk > junk.log")
	assert.Equal(t, []string{"logo", "moved.log", "notes", "old.log", "out/notes"}, work.Files)
	require.Empty(t, r.merge(work))
	assert.Equal(t, "logo.log:logo\nmoved.log:old\nout/notes:unsaved", r.sh("grep . *.log out/*"))
}

func TestFilesThatAChildMovesToIgnoredNamesAndEditsAreMerged(t *testing.T) {
	r := newRig(t, committed+`printf '*.log\nout/\n' > .gitignore; mkdir src; seq 100 > src/x; seq 200 300 > y; ln -s a link`, "")
	work := r.work("mkdir out; mv src/x link out/; mv y y.log; echo edited | tee -a out/x y.log junk.log out/junk")
	assert.Equal(t, []string{"link", "out/link", "out/x", "src/x", "y", "y.log"}, work.Files)
	require.Empty(t, r.merge(work))
	assert.Equal(t, "out/x:edited\ny.log:edited", r.sh("grep edited out/x *.log"))
}

func TestCopiesOfIgnoredFilesAreNotWorkOnceTheirRuleIsGone(t *testing.T) {
	r := newRig(t, committed+"echo .env > .gitignore; echo secret > .env", "")
	work := r.work("rm .gitignore; echo c > c")
	assert.Equal(t, []string{".gitignore", "c"}, work.Files)
	require.Empty(t, r.merge(work))
	assert.Equal(t, "secret\nc", r.sh("cat .env c"))
}

func TestAWorktreeThatLostItsRepositoryIsNotReused(t *testing.T) {
	r := newRig(t, committed, "")
	use := func(script string) string {
		tree := r.open()
		sh(t, tree.Dir, script)
		r.close(tree)
		return tree.Root
	}
	first := use("git config user.name child")
	assert.Equal(t, first, use("rm -rf .git; git init -q"))
	assert.NotEqual(t, first, use("true"))
}

func TestAnUnreadableFileIsLeftOut(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can read any file")
	}
	r := newRig(t, committed+"echo x > locked; chmod 0 locked", "")
	require.Empty(t, r.merge(r.work("test ! -e locked; echo more >> b")))
	assert.Equal(t, "b\nmore", r.sh("test -e locked; cat b"))
}

func TestPoolsThatNobodyCameBackToAreRemoved(t *testing.T) {
	r := newRig(t, committed+"git init -q other", "")
	tree := r.open()
	base := filepath.Dir(filepath.Dir(tree.Root))
	r.close(tree)
	poolOfAge := func(days int) string {
		dir, err := os.MkdirTemp(base, "")
		require.NoError(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		require.NoError(t, os.Mkdir(dir+"/0", 0o700))
		require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now().AddDate(0, 0, -days)))
		return dir
	}
	old, recent, unfinished := poolOfAge(31), poolOfAge(29), poolOfAge(31)
	dshtest.WriteFile(t, filepath.Join(r.tree.Home, "worktrees", filepath.Base(unfinished), "leases", "0"), "{}")
	r.policy.Workspace += "/other"
	r.close(r.open())
	assert.NoDirExists(t, old)
	assert.DirExists(t, recent)
	assert.DirExists(t, unfinished)
}

// One worktree is reused, and each child finds the parent's files whatever the last one did.
func TestRandomChanges(t *testing.T) {
	r := newRig(t, committed, "")
	random := rand.New(rand.NewPCG(1, 2))
	change := func() (script string) {
		for range 4 {
			name, leaf := string("pqr"[random.IntN(3)]), string("xy"[random.IntN(2)])
			script += []string{
				"rm -rf " + name, fmt.Sprintf("rm -rf %s; echo %d > %[1]s", name, random.Int()), "rm -rf " + name + "; ln -s a " + name,
				fmt.Sprintf("[ -d %s ] || rm -f %[1]s; mkdir -p %[1]s; echo %d > %[1]s/%[3]s", name, random.Int(), leaf),
				"rm -rf " + name + "; mkdir -p kept; echo k > kept/x; ln -s kept " + name, "git add -A",
			}[random.IntN(6)] + "\n"
		}
		return script
	}
	for range 12 {
		r.sh(change())
		tree := r.open()
		require.Equal(t, contents(t, r.project), contents(t, tree.Dir))
		script := change()
		sh(t, tree.Dir, script)
		want := contents(t, tree.Dir)
		require.Empty(t, r.merge(r.close(tree)), script)
		require.Equal(t, want, contents(t, r.project), script)
	}
}
