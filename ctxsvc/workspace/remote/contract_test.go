package remote_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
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
		{"read_image", object{"file_path": "sub/p.png"}, "3x2"},
		{"read_image", object{"file_path": "linked/p.png"}, "3x2"},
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
		{"subagent_fork", object{"description": "work", "prompt": "CHILD f.txt", "run_in_background": false}, "child is done"},
		{"subagent", isolated("CHILD i.txt"), "merged i.txt"},
		{"subagent", isolated("CHILD WORK/escaped.txt"), "changed no files"},
		{"workflow", object{
			"meta":   object{"name": "one", "description": "One child"},
			"script": "return agent('CHILD w.txt', {isolation: 'worktree'})", "run_in_background": false,
		}, "child is done"},
		bash("ls [cfiw].txt escaped.txt 2>&-; git branch", "c.txt\nf.txt\ni.txt\nw.txt\n* main"),
		{"job_list", object{}, "bash-2"},
		{"todo_write", object{"todos": []object{{"content": "go on", "status": "pending"}}}, "1"},

		{"skill", object{"name": "terminal-tools"}, "terminal_open"},
		{"terminal_open", object{"name": "pty"}, "pty-1"},
		typed("cat c.txt; echo", "by the child"),
		typed("touch $DSH_HOME/x", "stays in workspace-write"),
		{"terminal_read", object{"sessionId": "pty-1"}, "by the child"},
		{"terminal_signal", object{"sessionId": "pty-1", "signal": "SIGINT"}, "Sent SIGINT"},
		{"terminal_list", object{}, "running"},
		{"terminal_close", object{"sessionId": "pty-1"}, "Closed"},

		{"skill", object{"name": "lsp-tool"}, ".go"},
		definition(),
		{"write", object{"file_path": "new.go", "content": "package m\n\nvar X = Y\n"}, "new.go:3:9: undefined: Y"},
		bash("echo 'var Z = 1' >> m.go", "no output"),
		{"edit", object{"file_path": "new.go", "old_string": "Y", "new_string": "Z + W"}, "change:\nnew.go:3:13: undefined: W"},
	}
}

func isolated(prompt string) object {
	return object{"description": "work", "prompt": prompt, "isolation": "worktree", "run_in_background": false}
}

func typed(text, want string) use {
	return use{"terminal_send", object{"sessionId": "pty", "text": text}, want}
}

func definition() use {
	return use{"lsp", object{"operation": "goToDefinition", "file_path": "m.go", "line": 3, "character": 9}, "m.go:4:5"}
}

// worldless lists the tools that use no world, other than through those of the contract.
func worldless() []string {
	return []string{
		"ask_user_question", "exit_plan_mode", "create_goal", "get_goal", "update_goal", "ralph",
		"list_agents", "send_message", "interrupt_agent", "web_fetch", "web_search",
	}
}

// patience keeps a busy machine from passing for a slow server or a silent terminal.
const patience = `- {id: lsp, config: {editWaitMs: 100000, timeoutMs: 100000}}
- {id: terminal, config: {idleSilenceMs: 100000, timeoutMs: 100000}}
`

func furnish(t testing.TB, dir string) {
	for name, content := range map[string]string{
		"a.txt":                      "old\r\n",
		"go.mod":                     "module example.com/m\n",
		"m.go":                       "package m\n\nvar A = B\nvar B = 1\n",
		"many.log":                   strings.Repeat("needle\n", 300),
		"AGENTS.md":                  "The project's rules",
		"sub/AGENTS.md":              "The folder's rules",
		".dsh/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets\n---\nSay hello",
	} {
		dshtest.WriteFile(t, filepath.Join(dir, name), content)
	}
	dshtest.WriteFile(t, dir+"/sub/p.png", modeltest.PNG(3, 2))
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
	dshtest.WriteFile(t, patch, patience+"- {id: tool-str-replace-editor, disabled: false}")
	run := w.Run(append(flags, "--patch", patch, "-p", "work")...)
	require.Contains(t, run.Output(), "done", run.Errors())
	requests := w.Model.Requests()
	last := requests[len(requests)-1]
	assert.True(t, last.Mentions("The project's rules"))
	assert.True(t, last.Mentions("The folder's rules"))
	assert.True(t, last.Mentions(`on branch "main"`))
	assert.NotContains(t, string(last.Body), "sk-test")
	for _, name := range last.ToolNames() {
		isUsed := slices.ContainsFunc(contract(), func(u use) bool { return u.tool == name })
		assert.True(t, isUsed || slices.Contains(worldless(), name), "add %s to the contract", name)
	}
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
		needGopls(t)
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

	t.Run("a turn outlasts its ssh", func(t *testing.T) {
		uses := []use{bash("(setsid sleep 600 &) > held; sleep 600", "was lost"), bash("echo again", "again")}
		w, place, backing := world(t, "lost", follow(uses, ""))
		ssh := []string{"sh", "-c", `echo $$ > "$0"; exec ssh "$@"`, w.Home + "/pid", "-F", s.Config}
		dshtest.WriteFile(t, w.Home+"/cordis.patch.yml", fmt.Sprintf("- {id: remote, config: {ssh: %s}}", jsonx.Must(ssh)))
		require.NoError(t, syscall.Mkfifo(backing+"/held", 0o600))
		run := w.Start("-p", "--remote", place, "work")
		killWhileHeld(t, backing+"/held", w.Home+"/pid", syscall.SIGKILL)
		require.Zero(t, run.Exit(), run.Errors())
		requests := w.Model.Requests()
		for i, result := range requests[len(requests)-1].Texts("tool") {
			assert.Contains(t, result, uses[i].want)
		}
		assert.Equal(t, "done\n", run.Output())
	})

	t.Run("commands work there", func(t *testing.T) {
		w, place, backing := world(t, "commands", follow(nil, ""))
		assert.Contains(t, w.Run("--remote", place, "tool", "call", "read", `{"file_path":"a.txt"}`).Output(), "1: old")
		dshtest.WriteFile(t, backing+"/.dsh/workflows/own.js",
			"export const meta = {name: 'own', description: 'Saved there'}\nreturn await agent('CHILD w.txt')")
		dshtest.WriteFile(t, backing+"/.claude/settings.json",
			`{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "echo $ON_THE_FAR_END > hooked"}]}]}}`)
		assert.Contains(t, w.Run("--remote", place, "trust", "grant").Output(), place)
		run := w.Run("workflow", "run", "own", "--remote", place, "--verify", "echo $ON_THE_FAR_END > checked")
		assert.Contains(t, run.Output(), "child is done", run.Errors())
		assert.Equal(t, "yes\nyes\n", read(t, backing+"/hooked")+read(t, backing+"/checked"))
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
