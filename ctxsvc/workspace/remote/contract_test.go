package remote_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

type object = map[string]any

// use is a call of the contract, and a part of what it must give in every world.
type use struct {
	tool string
	args object
	want string
}

func bash(command, want string) use { return use{"bash", object{"command": command}, want} }

// In the arguments, SAVED stands for the last saved result.
func contract() []use {
	return []use{
		{"read", object{"file_path": "a.txt"}, "1: old"},
		{"edit", object{"file_path": "a.txt", "old_string": "absent", "new_string": "new"}, "Error"},
		{"edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"}, "Updated"},
		bash("cat a.txt; echo outside >> a.txt", "new\r\n"),
		{"edit", object{"file_path": "a.txt", "old_string": "new", "new_string": "newer"}, "+outside"},
		{"write", object{"file_path": "AGENTS.md", "content": "x"}, "has not been read"},
		{"read", object{"file_path": "a.tx"}, "Did you mean"},
		{"write", object{"file_path": "linked/new/b.txt", "content": "through a link"}, "Created"},
		{"edit", object{"file_path": "sub/new/b.txt", "old_string": "through", "new_string": "behind"}, "Updated"},
		{"write", object{"file_path": ".git/hooks/pre-commit", "content": "x"}, "file access denied"},
		{"str_replace_editor", object{"command": "view", "path": "WORK/sub"}, "b.txt"},
		{"read_image", object{"file_path": "a.txt"}, "Error"},
		{"glob", object{"pattern": "*.txt", "path": "sub"}, "sub/new/b.txt"},
		{"grep", object{"pattern": "behind", "context": 1}, "Line 1: behind a link"},
		{"grep", object{"pattern": "needle"}, "Showing 250 of 300"},
		{"read", object{"file_path": "SAVED", "offset": 300, "limit": 1}, "Line 299: needle"},
		bash("seq 100000", "output truncated"),
		{"grep", object{"pattern": "^54321$", "path": "SAVED"}, "Line 54321: 54321"},
		bash("echo out; echo err >&2; exit 3", "[exit code: 3]"),
		bash(`echo "key=$DEEPSEEK_API_KEY"; touch "$DSH_HOME/x"`, "file access denied"),
		bash("echo x > .git/hooks/post-commit; ls .git/hooks/post-commit", "sandbox"),
		{"bash", object{"command": "sleep 600", "timeoutMs": 50}, "timed out"},
		{"bash", object{"command": "echo from the job", "run_in_background": true}, "bash-1"},
		{"job_output", object{"job_id": "bash-1", "wait": true}, "from the job"},
		{"bash", object{"command": "sleep 600", "run_in_background": true}, "bash-2"},
		{"job_kill", object{"job_id": "bash-2"}, "bash-2"},
		{"job_output", object{"job_id": "bash-2", "wait": true}, "killed"},
		{"skill", object{"name": "greet"}, "Say hello"},
		{"subagent", object{"description": "work", "prompt": "CHILD c.txt", "run_in_background": false}, "child is done"},
		bash("cat c.txt", "by the child"),
	}
}

func furnish(t testing.TB, dir string) {
	for name, content := range map[string]string{
		"a.txt":                      "old\r\n",
		"many.log":                   strings.Repeat("needle\n", 300),
		"AGENTS.md":                  "The project's rules",
		"sub/AGENTS.md":              "The folder's rules",
		".dsh/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets\n---\nSay hello",
	} {
		dshtest.WriteFile(t, filepath.Join(dir, name), content)
	}
	require.NoError(t, os.Symlink("sub", dir+"/linked"))
	git := exec.Command("sh", "-c", "git init -q -b main && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm first")
	git.Dir = dir
	said, err := git.CombinedOutput()
	require.NoError(t, err, string(said))
}

func follow(uses []use, dir string) modeltest.Script {
	savedAt := regexp.MustCompile(`(?:stored at|full output:) (\S+?)(?:\. |\])`)
	return func(r *modeltest.Request) modeltest.Reply {
		if task := regexp.MustCompile(`(?m)^CHILD (\S+)`).FindStringSubmatch(strings.Join(r.Texts("user"), "\n")); task != nil {
			write := modeltest.Use("write", object{"file_path": task[1], "content": "by the child"})
			return modeltest.Steps(write, modeltest.Say("child is done"))(r)
		}
		if r.Step() >= len(uses) {
			return modeltest.Say("done")
		}
		next, args := uses[r.Step()], object{}
		for name, value := range next.args {
			if text, ok := value.(string); ok {
				value = strings.Replace(text, "WORK", dir, 1)
			}
			if saved := savedAt.FindStringSubmatch(r.LastResult()); value == "SAVED" && saved != nil {
				value = saved[1]
			}
			args[name] = value
		}
		return modeltest.Use(next.tool, args)
	}
}

// keepContract returns the results, without what names the place.
func keepContract(t *testing.T, w *dshtest.World, dir string, flags ...string) (results []string) {
	patch := filepath.Join(t.TempDir(), "patch.yml")
	dshtest.WriteFile(t, patch, "- {id: tool-str-replace-editor, disabled: false}")
	run := w.Run(append(flags, "--patch", patch, "-p", "work")...)
	require.Contains(t, run.Output(), "done", run.Errors())
	requests := w.Model.Requests()
	last := requests[len(requests)-1]
	assert.True(t, last.Mentions("The project's rules"))
	assert.True(t, last.Mentions("The folder's rules"))
	assert.True(t, last.Mentions(`on branch "main"`))
	assert.NotContains(t, string(last.Body), "sk-test")
	results = last.Texts("tool")
	require.Len(t, results, len(contract()))
	varies := regexp.MustCompile(`/\S*/(spill|\.dsh|undone)/[^\s'\]]*|/\S*/x\b|[0-9a-f]{8}-[0-9a-f-]{27}`)
	for i, u := range contract() {
		assert.Contains(t, results[i], u.want, "%s %v", u.tool, u.args)
		results[i] = varies.ReplaceAllString(strings.ReplaceAll(results[i], dir, "WORK"), "…")
	}
	return results
}

func TestOverSSH(t *testing.T) {
	t.Parallel()
	s := startSSHD(t)
	world := func(t *testing.T, name string, model modeltest.Script) (w *dshtest.World, place, backing string) {
		w, backing = dshtest.NewWorld(t, model), s.backing+"/"+name
		s.use(t, w)
		furnish(t, backing)
		return w, "box:" + s.Root + "/" + name, backing
	}

	t.Run("every tool gives what it gives here", func(t *testing.T) {
		here := tempDir(t)
		furnish(t, here)
		local := dshtest.NewWorld(t, follow(contract(), here))
		local.Cwd = here
		want := keepContract(t, local, here)

		there := s.Root + "/contract"
		w, place, backing := world(t, "contract", follow(contract(), there))
		for i, got := range keepContract(t, w, there, "--remote", place) {
			assert.Equal(t, want[i], got, contract()[i])
		}
		assert.Equal(t, "behind a link", read(t, backing+"/sub/new/b.txt"))
		assert.NoFileExists(t, backing+"/.git/hooks/post-commit")
		for _, dir := range []string{there, w.Home + "/spill", w.Home + "/session-store/snapshots"} {
			assert.NoDirExists(t, dir)
		}
		assert.NoFileExists(t, s.backing+"/home/.dsh/session-store/sessions.db")
	})

	t.Run("a session goes back to its machine", func(t *testing.T) {
		w, place, backing := world(t, "resumed", func(r *modeltest.Request) modeltest.Reply {
			if r.Step()%2 == 1 {
				return modeltest.Say(r.LastResult())
			}
			return modeltest.Use("bash", object{"command": "echo $ON_THE_FAR_END | tee -a log"})
		})
		copies, _ := filepath.Glob(s.backing + "/home/.dsh/remote/*")
		first := w.Run("-p", "--session-id", "s", "--remote", place, "work")
		assert.Equal(t, "yes", strings.TrimSpace(first.Output()))
		assert.Equal(t, len(copies) == 0, strings.Contains(first.Errors(), "copying"), "dsh is copied once")
		assert.Contains(t, w.Run("session", "list").Output(), place)

		assert.Zero(t, w.Run("-p", "--session-id", "s", "again").Exit())
		assert.Equal(t, "yes\nyes\n", read(t, backing+"/log"))
		assert.Zero(t, w.Run("--remote", place, "-p", "--continue", "/undo").Exit())
		assert.Equal(t, "yes\n", read(t, backing+"/log"))

		for patch, want := range map[string]string{
			"- {id: remote, config: {ssh: ['false']}}": "cannot work on box",
			"- {id: remote, disabled: true}":           "needs the remote row",
		} {
			dshtest.WriteFile(t, w.Home+"/cordis.patch.yml", patch)
			run := w.Run("-p", "--session-id", "s", "again")
			assert.Contains(t, run.Errors()+run.Output(), want)
			assert.NoFileExists(t, w.Cwd+"/log")
		}
	})

	t.Run("commands work there", func(t *testing.T) {
		w, place, backing := world(t, "commands", follow(nil, ""))
		assert.Contains(t, w.Run("--remote", place, "tool", "call", "read", `{"file_path":"a.txt"}`).Output(), "1: old")
		dshtest.WriteFile(t, backing+"/.dsh/workflows/own.js",
			"export const meta = {name: 'own', description: 'Saved there'}\nreturn await agent('CHILD w.txt')")
		run := w.Run("workflow", "run", "own", "--remote", place)
		assert.Contains(t, run.Output(), "child is done", run.Errors())
		assert.Equal(t, "by the child", read(t, backing+"/w.txt"))
		assert.NotContains(t, w.Run("workflow", "list").Output(), "own")
	})

	t.Run("a failure says what to do", func(t *testing.T) {
		w, _, _ := world(t, "failures", nil)
		for place, want := range map[string]string{
			"stranger:/":          "accept it",
			"locked:/":            "cannot ask for a password",
			"box:" + w.Cwd + "/x": "is not a directory",
			"-oProxyCommand=x:/":  "cannot be a host",
			"box;x:/":             "cannot be a host",
			"/only/a/directory":   "needs HOST:DIR",
			"":                    "needs HOST:DIR",
		} {
			run := w.Run("--remote="+place, "-p", "work")
			assert.NotZero(t, run.Exit())
			assert.Contains(t, run.Errors(), want, place)
		}
		assert.Empty(t, w.Model.Requests())
	})
}
