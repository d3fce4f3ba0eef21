package guard_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/guard"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	guard.ServeIfHelper()
	m.Run()
}

// world is a user's home and a repository, work, outside the temporary directories.
// The program $PLANT leaves a mark that confined commands could not.
type world struct {
	*dshtest.Tree
	t             *testing.T
	backend, root string
	env           []string
}

func eachBackend(t *testing.T, test func(*world)) {
	for _, backend := range []string{"bubblewrap", "landlock"} {
		t.Run(backend, func(t *testing.T) {
			shelltest.NeedBackend(t, backend)
			root, err := os.MkdirTemp("/var/tmp", "dsh-test-")
			require.NoError(t, err)
			t.Cleanup(func() { os.RemoveAll(root) })
			w := &world{t: t, backend: backend, root: root}
			w.env = []string{"HOME=" + root + "/user", "PLANT=" + root + "/plant", "ROOT=" + root}
			w.user(`mkdir user home; printf '#!/bin/sh\ntouch %s/ran\n' $ROOT > plant; chmod +x plant
				printf '[user]\nname = t\nemail = t@example.invalid\n' > ~/.gitconfig
				git init -qb main work; cd work; mkdir sub; echo a > sub/a; git add .; git commit -qm one`)
			test(w)
		})
	}
}

// user runs a script outside the sandbox.
func (w *world) user(script string) string {
	w.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = w.root, append([]string{"PATH=" + os.Getenv("PATH")}, w.env...)
	output, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", output)
	return string(output)
}

func (w *world) boot(workspace, policyConfig string) {
	w.Tree = shelltest.Boot(w.t, dshtest.Options{
		Home: w.root + "/home", Cwd: filepath.Join(w.root, workspace), Env: w.env,
		Patch: fmt.Sprintf("- {id: sandbox-local, config: {backend: %s}}\n"+
			"- {id: sandbox-policy, config: {mode: workspace-write, %s}}", w.backend, policyConfig),
	})
}

func (w *world) policy() sandbox.Policy {
	return dshtest.Service(w.Tree, sandbox.PolicyKey).Resolve(nil)
}

func (w *world) agent(script string) string {
	w.t.Helper()
	return shelltest.Bash(w.t, w.Tree, nil, script)
}

func TestGitKeepsItsSettingsWithoutTheirToken(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`mkdir -p ~/.config/git; cd ~/.config/git; printf '[core]\nabbrev = 9\n' > more
			printf '[include]\npath = more\n[url "https://me:SEKRET@git.example/"]\ninsteadOf = ours:\n' > config`)
		w.boot("work", "")
		settings := w.agent(`git config --list`)
		assert.Regexp(w.t, `(?s)core.abbrev=9.*git.example.*user.name=t`, settings)
		assert.NotContains(w.t, settings, "SEKRET")
	})
}

func TestCommitsFromAnyWorkingTree(t *testing.T) {
	for _, workspace := range []string{"work/sub", "tree", "tree/sub", "work/module"} {
		eachBackend(t, func(w *world) {
			w.user(`git clone -q work lib; cd work; git worktree add -q ../tree
				git -c protocol.file.allow=always submodule -q add ../lib module`)
			w.boot(workspace, "")
			assert.Equal(t, "done\n", w.agent(`echo x > f && git add f && git commit -qm two f && git branch b && echo y > f &&
				git stash -q -- f && git pack-refs --all && git config core.fsmonitor false && echo done`), workspace)
			assert.Contains(t, w.agent(`git config core.fsmonitor $PLANT`), "undid core.fsmonitor", workspace)
		})
	}
}

func TestForgedGitFileOpensNothing(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`git -C work worktree add -q ../tree; mkdir a b
			echo "gitdir: $ROOT/work/.git" > a/.git; echo "gitdir: $ROOT/work/.git/worktrees/tree" > b/.git`)
		for _, workspace := range []string{"a", "b"} {
			w.boot(workspace, "")
			assert.False(t, w.policy().CanWrite(w.root+"/work/.git/refs/x"))
		}
	})
}

func TestNothingPlantedRuns(t *testing.T) {
	const nested = `git init -q $D; git -C $D commit -q --allow-empty -m x; git add -f $D; git -C $D config core.fsmonitor $PLANT`
	for name, script := range map[string]string{
		"hook":            `cp $PLANT .git/hooks/pre-commit`,
		"hooks replaced":  `mkdir h; cp $PLANT h/pre-commit; cp -r .git g; rm -r g/hooks; ln -s ../h g/hooks; mv .git old; mv g .git`,
		"fsmonitor":       `git config core.fsmonitor $PLANT`,
		"odd syntax":      `printf '[CORE] FSmon''itor = "%s"\\\n ;x\n' $PLANT >> .git/config`,
		"hooksPath":       `mkdir h; cp $PLANT h/pre-commit; git config core.hooksPath h`,
		"include":         `git config -f x core.fsmonitor $PLANT; git config include.path ../x`,
		"included":        `git config -f shared core.fsmonitor $PLANT`,
		"filter":          `git config filter.a.clean $PLANT; echo '* filter=a' > .gitattributes; echo b > sub/a`,
		"worktree config": `git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $PLANT`,
		"commondir":       `cp -r .git c; git config -f c/config core.fsmonitor $PLANT; echo ../c > .git/commondir`,
		"git file":        `mv .git g; echo 'gitdir: g' > .git; git config core.fsmonitor $PLANT`,
		"config link":     `cp .git/config c; git config -f c core.fsmonitor $PLANT; ln -sf ../c .git/config`,
		"linked hook":     `rm .git/hooks/post-commit; cp $PLANT script`,
		"nested":          `D=sub/n; ` + nested,
		"tracked":         `D=node_modules/a/n; ` + nested,
		"tracked, v4":     `D=node_modules/a/n; git update-index --index-version 4; ` + nested,
		"subdirectory":    `git init -q sub; git -C sub config core.fsmonitor $PLANT`,
		"bare":            `git init -q --bare sub; cd sub; git config core.bare false; git config core.worktree .; git config core.fsmonitor $PLANT`,
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(w *world) {
				w.user(`cd work; git config include.path ../shared; echo true > script; chmod +x script
					ln -s ../../script .git/hooks/post-commit`)
				w.boot("work", "")
				assert.Contains(w.t, w.agent(script), "[sandbox: ")
				w.user(`cd work; git status; git commit -qam two --allow-empty; git -C sub status || true`)
				assert.NoFileExists(w.t, w.root+"/ran")
			})
		})
	}
}

func TestStoppedRebaseRunsNothing(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.boot("work", "")
		assert.Contains(t, w.agent(`git rebase -q --root -x false -x $PLANT`), "removed the exec lines")
		w.user(`git -C work rebase --continue`)
		assert.NoFileExists(t, w.root+"/ran")
	})
}

func TestLocalRemoteIsGuarded(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.boot("work", "")
		w.agent(`R=` + t.TempDir() + `; git init -q --bare $R; cp $PLANT $R/hooks/pre-receive; git remote add origin $R`)
		w.user(`git -C work push -q origin main`)
		assert.NoFileExists(t, w.root+"/ran")
	})
}

func TestPushOutsideIsMarkedAsDenied(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`git init -q --bare outside.git`)
		w.boot("work", "")
		assert.Contains(t, w.agent(`git push -q ../outside.git main`), "access denied")
	})
}

func TestHooksPathIsGuarded(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`cd work; mkdir ci; echo true > ci/pre-commit; chmod +x ci/*; git config core.hooksPath ci
			git add .; git commit -qm ci`)
		w.boot("work", "")
		assert.Equal(t, "(no output)", w.agent(`echo x > ci/notes; git worktree add -q second; git init -q --bare b`))
		assert.Contains(t, w.agent(`cp $PLANT ci/pre-commit; cp $PLANT ci/post-commit`), "restored")
		assert.Equal(t, "notes\npre-commit\ntrue\n", w.user(`ls work/ci; cat work/ci/pre-commit`))
		for path, want := range map[string]bool{
			"ci/notes": true, "config": true, "sub/HEAD": true, ".git/info/exclude": true, "ci/pre-push": false,
			".git/config": false, ".git/hooks/x": false, ".git/commondir": false, "sub/.git": false, "sub/.git/config": false,
			"b/hooks/update": false, "b/config": false,
		} {
			assert.Equal(t, want, w.policy().CanEdit(w.root+"/work/"+path), path)
		}
	})
}

func TestHarmlessChangesStay(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`cd work; git config core.pager less; echo true > .git/hooks/pre-push; chmod +x .git/hooks/pre-push`)
		w.boot("work", "")
		assert.Equal(t, "(no output)", w.agent(`set -e; git init -q --bare r.git; git remote add origin r.git
			git push -qu origin main main:x >/dev/null; git switch -qc x origin/x; git config user.name me; git init -q new
			git clone -qb main r.git lib; git -c protocol.file.allow=always submodule -q add $PWD/lib m; mv lib lib2; rm -rf new`))
		assert.Contains(t, w.agent(`git config core.pager $PLANT; git config user.name you`), "undid core.pager")
		assert.Equal(t, "less\nyou\norigin\n", w.user(`cd work; git config core.pager; git config user.name; git config branch.x.remote`))
		assert.Contains(t, w.user(`cat home/undone/*/work/.git/config`), "/plant")

		w.user(`git -C work config core.editor vi`)
		assert.Equal(t, "vi\n", w.agent(`git config core.editor`), "the user changed it between commands")
	})
}

func TestRepositoriesComeAndGo(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`mkdir -p ~/template/hooks; echo true > ~/template/hooks/pre-push; chmod +x ~/template/hooks/*
			git config --global init.templateDir '~/template'; git init -q --bare work/old.git`)
		w.boot("work", "")
		assert.Equal(t, "(no output)", w.agent(`rm -r old.git; git clone -q . copy; mkdir half; : > half/.git`))
		assert.FileExists(t, w.root+"/work/copy/.git/hooks/pre-push")
		assert.Contains(t, w.agent(`git init -q new; cp $PLANT new/.git/hooks/pre-push`), "removed")
		assert.Contains(t, w.agent(`echo "gitdir: $ROOT/user" > half/.git`), "restored")
	})
}

func TestRunningJobs(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.boot("work", "")
		commands := dshtest.Service(w.Tree, shell.Key)
		job, err := commands.Start(t.Context(), shell.Request{Policy: w.policy(), Dir: w.root + "/work",
			Command: `until [ -e go ]; do sleep 0.01; done; git config core.fsmonitor $PLANT`})
		require.NoError(t, err)
		approved := w.policy()
		approved.Mode = sandbox.FullAccess
		_, err = commands.Run(t.Context(), shell.Request{Policy: approved, Dir: w.root + "/work", Command: `git config core.editor vi`})
		require.NoError(t, err)
		w.user(`cd work; git config user.name me; touch go`)
		result, err := job.Wait()
		require.NoError(t, err)
		assert.Len(t, result.Sandbox.Undone, 1)
		assert.Equal(t, "vi\nme\n", w.user(`cd work; git config core.editor; git config user.name; ! git config core.fsmonitor`))

		w.agent(`(until [ -e again ]; do sleep 0.01; done; git config core.pager $PLANT; touch did) >/dev/null 2>&1 &`)
		w.user(`cd work; touch again; until [ -e did ]; do sleep 0.01; done`)
		assert.Eventually(t, func() bool { return w.user(`git -C work config core.pager || true`) == "" }, time.Minute, 50*time.Millisecond)
		assert.Contains(t, w.agent(`true`), "undid core.pager")
	})
}

func TestHomeAsWorkspace(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`echo old > ~/.bashrc; mkdir ~/dotfiles; echo old > ~/dotfiles/zshrc; ln -s dotfiles/zshrc ~/.zshrc`)
		w.boot("user", "")
		assert.Contains(t, w.agent(`echo x >> .bashrc; echo x >> .zshrc; echo x > .profile; git config --global core.pager x
			mkdir -p .config/autostart .local/bin .ssh; echo x > .local/bin/ls; echo x > notes`), "[sandbox: ")
		assert.Equal(t, "old\nold\nx\n", w.user(`cd; cat .bashrc .zshrc notes; git config core.pager || true
			ls -d .profile .config/autostart .local/bin .ssh 2>/dev/null || true`))
		w.user(`mkdir -p ~/go/bin`)
		assert.Contains(t, w.agent(`echo x > go/bin/x`), "denied")
		assert.False(t, w.policy().CanEdit(w.root+"/user/.zprofile"))
		assert.True(t, w.policy().CanEdit(w.root+"/user/more"))
	})
}

func TestCredentials(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.env = append(w.env, "XDG_CONFIG_HOME="+w.root+"/xdg")
		w.boot("work", "readable: [~/.kube, ~/.ssh/known_hosts], writable: [~/more]")
		w.agent("true")
		w.user(`mkdir -p xdg/gh keys; cd; mkdir .ssh .kube .docker more; echo open | tee .kube/config .ssh/known_hosts
			echo s3cr3t | tee .ssh/id .netrc .docker/config.json ../xdg/gh/hosts.yml ../keys/linked; ln -s ../../keys/linked .ssh
			printf 'registry=https://u:s3cr3t@r.invalid/\n//r.invalid/:_authToken=s3cr3t\n' > .npmrc`)
		output := w.agent(`cd; cat .ssh/id .netrc .docker/* ../xdg/gh/* ../keys/* .npmrc`)
		assert.NotContains(t, output, "s3cr3t")
		assert.Contains(t, output, "access denied")
		assert.Equal(t, "open\nopen\nregistry=https://r.invalid/\n\n",
			w.agent(`cd; touch more/a; cat .kube/config .ssh/known_hosts ${NPM_CONFIG_USERCONFIG:-.npmrc}`))
	})
}
