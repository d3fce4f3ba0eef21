package terminal_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot/undo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/terminal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	os.Exit(m.Run())
}

const (
	ready = "[wait: stdin_read, ready for input]"
	// patient keeps a busy machine from passing for a silent program.
	patient = "- {id: terminal, config: {idleSilenceMs: 30000, timeoutMs: 60000}}\n"
)

type args = map[string]any

// user is an agent with one terminal, pty-1.
type user struct {
	*dshtest.Tree
	t *testing.T
	a *agent.Agent
}

func open(t *testing.T, patch string) user {
	t.Parallel()
	tree := shelltest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{terminal.Plugin()}, Patch: patch})
	u := user{tree, t, tree.Agent()}
	require.Equal(t, "Terminal pty-1 is running.\ndsh$", u.must("terminal_open", args{"type": "shell", "name": "main"}))
	return u
}

func (u user) call(tool string, a args) tools.Result {
	if _, ok := a["sessionId"]; !ok && tool != "terminal_open" && strings.HasPrefix(tool, "terminal_") {
		a["sessionId"] = "pty-1"
	}
	return u.Call(u.a, tool, string(jsonx.Must(a)))
}

func (u user) must(tool string, a args) string {
	u.t.Helper()
	result := u.call(tool, a)
	require.NoError(u.t, result.Err)
	return result.Text
}

func (u user) send(text string) string {
	u.t.Helper()
	return u.must("terminal_send", args{"text": text})
}

func (u user) awaitScreen(text string) {
	session := dshtest.Service(u.Tree, terminal.Key).List(u.a)[0]
	dshtest.Eventually(u.t, func() bool { return strings.Contains(session.Screen(), text) }, text+" on the screen")
}

func need(t *testing.T, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("DSH_TEST_TOOLCHAINS") != "1" {
			t.Skipf("install %s; DSH_TEST_TOOLCHAINS=1 insists", program)
		}
	}
}

func eachBackend(t *testing.T, test func(*testing.T, user)) {
	t.Parallel()
	for _, backend := range []string{"bubblewrap", "landlock"} {
		t.Run(backend, func(t *testing.T) {
			shelltest.NeedBackend(t, backend)
			test(t, open(t, patient+"- {id: sandbox-local, config: {backend: "+backend+"}}"))
		})
	}
}

func TestPython(t *testing.T) {
	need(t, "python3")
	eachBackend(t, func(t *testing.T, u user) {
		assert.Equal(t, "dsh$ python3 -q\n>>>\n"+ready, u.send("python3 -q"))
		u.send("def twice(x):\r\n    return 2 * x\n")
		assert.Equal(t, ">>> twice(21)\n42\n>>>\n"+ready, u.send("twice(21)"))
		assert.Contains(t, u.send("import time, getpass; time.sleep(0.3); print('wo' + 'ke')"), "woke")
		assert.Contains(t, u.send("secret = getpass.getpass()"), "\nPassword:\n"+ready)
		assert.NotContains(t, u.send("hunter2"), "hunter2")
		assert.Contains(t, u.send("print(len(secret), '\\u4f60\\u597d')"), "\n7 你好\n")
		assert.Contains(t, u.must("terminal_send", args{"text": "\x04", "submit": false}), "dsh$\n"+ready)
	})
}

func TestGdb(t *testing.T) {
	need(t, "gdb", "cc")
	eachBackend(t, func(t *testing.T, u user) {
		source := "int add(int a, int b) {\n  return a + b;\n}\nint main(void) { return add(40, 2); }\n"
		dshtest.WriteFile(t, filepath.Join(u.a.Cwd(), "add.c"), source)
		assert.Contains(t, u.send("cc -g add.c && gdb -q -nx -iex 'set debuginfod enabled off' a.out"), "(gdb)\n"+ready)
		u.send("break add")
		assert.Contains(t, u.send("run"), "add (a=40, b=2)")
		assert.Equal(t, "(gdb) print a + b\n$1 = 42\n(gdb)\n"+ready, u.send("print a + b"))
		assert.Contains(t, u.send("quit"), "(y or n)\n"+ready)
		assert.Contains(t, u.send("y"), "dsh$\n"+ready)
	})
}

func TestANarrowedModeEndsTheTerminalAndHoldsForTheNext(t *testing.T) {
	eachBackend(t, func(t *testing.T, u user) {
		u.send("touch allowed")
		assert.FileExists(t, filepath.Join(u.a.Cwd(), "allowed"))
		require.NoError(t, sandbox.ModeSet.Append(u.a.Session(), sandbox.ModeChange{Mode: sandbox.ReadOnly}))
		dshtest.Eventually(t, func() bool { return strings.Contains(u.must("terminal_list", args{}), "narrowed") }, "the end")
		assert.ErrorIs(t, u.call("terminal_send", args{"text": "touch denied"}).Err, terminal.SessionExited)

		u.must("terminal_open", args{})
		assert.Contains(t, u.must("terminal_send", args{"sessionId": "pty-2", "text": "touch denied"}), "stays in read-only mode")
		assert.NoFileExists(t, filepath.Join(u.a.Cwd(), "denied"))
	})
}

func TestGitConfigThatRunsCodeIsUndone(t *testing.T) {
	need(t, "git")
	eachBackend(t, func(t *testing.T, u user) {
		u.send("git init -q")
		assert.Contains(t, u.send("git config core.fsmonitor ./script"), "could run code outside the sandbox")
		config, err := os.ReadFile(filepath.Join(u.a.Cwd(), ".git", "config"))
		require.NoError(t, err)
		assert.NotContains(t, string(config), "fsmonitor")
	})
}

// held reports whether any program still has the lock of hold.
func held(t *testing.T, dir string) bool {
	file, err := os.Open(filepath.Join(dir, "lock"))
	require.NoError(t, err)
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func TestProgramsEndWithTheTerminal(t *testing.T) {
	need(t, "flock")
	t.Parallel()
	for name, end := range map[string]func(user){
		"closed":         func(u user) { u.must("terminal_close", args{}) },
		"owner disposed": func(u user) { u.a.Dispose() },
		"row unloaded":   func(u user) { require.NoError(u.t, u.Repatch("- {id: terminal, disabled: true}")) },
		"shell exited": func(u user) {
			assert.Contains(u.t, u.send("exit 3"), "session_exit, the terminal has exited with code 3")
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := open(t, patient)
			u.send("exec 9>lock; flock 9; nohup sleep 300 >/dev/null 2>&1 &")
			require.True(t, held(t, u.a.Cwd()))
			end(u)
			dshtest.Eventually(t, func() bool { return !held(t, u.a.Cwd()) }, "the end of sleep")
		})
	}
}

func TestTheScreenIsEmulated(t *testing.T) {
	u := open(t, patient)
	assert.Contains(t, u.send(`printf '10%%\r\033[31m100%%\033[0m\nab\bc\n'`), "\n100%\nac\ndsh$")
	assert.Contains(t, u.send(`read -sd R -p $'\033[6n' place; echo "at ${place#*[}"`), "\nat 5;1\n")
	assert.Equal(t, "\n  menu\n"+ready, u.send(`printf '\033[?1049h\033[2;3Hmenu'; read -sn1; printf '\033[?1049l'`))
	assert.NotContains(t, u.must("terminal_send", args{"text": "q", "submit": false}), "  menu")
	u.send("head -c 200000 /dev/urandom | tr -d '\\033\\005\\200-\\237'; printf '\\033c'")
	assert.Contains(t, u.send("echo $((6 * 7))"), "\n42\n")
}

func TestOutputAfterAClearIsNewsEvenIfItRepeats(t *testing.T) {
	u := open(t, patient)
	for range 2 {
		assert.Contains(t, u.send(`printf '\033[H\033[2J\033[3J'; echo $((6 * 7))`), "42\ndsh$")
	}
}

func TestATabIsTypedAsItIs(t *testing.T) {
	u := open(t, patient)
	assert.Contains(t, u.send("tr '\\t' T <<END\nall:\n\techo made\nEND"), "\nall:\nTecho made\n")
}

func TestLongOutputIsBounded(t *testing.T) {
	u := open(t, "- {id: terminal, config: {scrollbackLines: 100, rows: 10, maxResultBytes: 200}}")
	sent := u.send("seq 5000")
	assert.Regexp(t, `^\[earlier output is left out.*\]\n49\d\d\n`, sent)
	assert.Contains(t, sent, "5000\ndsh$")
	assert.Equal(t, "4998\n4999\n[2 of 110 lines, ending 2 from the newest; offset 4 gives earlier ones]",
		u.must("terminal_read", args{"offset": 2, "count": 2}))
	assert.Contains(t, u.must("terminal_read", args{"offset": 999}), "earlier ones were not kept")
}

func TestWaitsThatProveNothing(t *testing.T) {
	u := open(t, patient)
	require.NoError(t, u.Repatch("- {id: terminal, config: {idleSilenceMs: 300, timeoutMs: 1000}}"))
	u.must("terminal_open", args{})
	assert.Contains(t, u.send("echo asl''eep; sleep 300"), "[wait: inferred_idle")
	u.awaitScreen("asleep")
	u.must("terminal_signal", args{"signal": "SIGKILL"})
	u.awaitScreen("Killed")
	assert.Contains(t, u.send("yes"), "[wait: timeout")
}

func TestCancellingInterruptsAndJobsFollowASend(t *testing.T) {
	u := open(t, patient)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan tools.Result)
	call := tools.NewCall(u.a, "c", "terminal_send", `{"sessionId":"main","text":"sh -c 'echo fir\\st; exec sleep 300'"}`)
	go func() { done <- dshtest.Service(u.Tree, tools.Key).Run(ctx, call) }()
	u.awaitScreen("first")
	assert.ErrorIs(t, u.call("terminal_send", args{"text": "true"}).Err, terminal.SendActive)
	cancel()
	assert.ErrorIs(t, (<-done).Err, tools.Aborted)
	assert.Contains(t, u.send("echo status $?"), "status 130")

	script := "echo sec''ond; until [ -e go ]; do sleep 0.02; done; echo th''ird"
	assert.Equal(t, "started background job terminal-1", u.must("terminal_send", args{"text": script, "run_in_background": true}))
	u.awaitScreen("second")
	assert.Contains(t, u.must("job_output", args{"job_id": "terminal-1"}), "second")
	dshtest.WriteFile(t, filepath.Join(u.a.Cwd(), "go"), "")
	rest := u.must("job_output", args{"job_id": "terminal-1", "wait": true})
	assert.Contains(t, rest, "third\ndsh$\n"+ready)
	assert.NotContains(t, rest, "second")
}

func TestRefusals(t *testing.T) {
	u := open(t, "- {id: terminal, config: {maxPerAgent: 2}}")
	assert.ErrorIs(t, u.call("terminal_open", args{"type": "python"}).Err, terminal.NoBackend)
	assert.ErrorIs(t, u.call("terminal_open", args{"name": "main"}).Err, terminal.DuplicateName)
	assert.ErrorContains(t, u.call("terminal_open", args{"cwd": "missing"}).Err, "missing")
	assert.ErrorIs(t, u.call("terminal_read", args{"sessionId": "pty-9"}).Err, terminal.NoSession)
	assert.ErrorIs(t, u.Call(u.Agent(), "terminal_read", `{"sessionId":"pty-1"}`).Err, terminal.ForeignSession)
	assert.ErrorIs(t, u.Call(nil, "terminal_open", `{}`).Err, terminal.OwnerNotLive)
	u.must("terminal_open", args{})
	assert.ErrorIs(t, u.call("terminal_open", args{}).Err, terminal.LimitReached)
	assert.Equal(t, "pty-1 (main) [shell] running\npty-2 [shell] running", u.must("terminal_list", args{}))
}

func TestWhatGuardsBashGuardsTerminals(t *testing.T) {
	u := open(t, patient)
	registry, c := dshtest.Service(u.Tree, tools.Key), u.a.Context()
	var guarded atomic.Int32
	require.NoError(t, registry.Guard(c, func(_ context.Context, call *tools.Call) error {
		if call.Name == "bash" && strings.Contains(string(call.Args), "touch no") {
			guarded.Add(1)
			return errors.New("not that")
		}
		return nil
	}))
	assert.ErrorIs(t, u.call("terminal_send", args{"text": "touch no"}).Err, tools.Denied)
	u.must("terminal_send", args{"text": "touch ", "submit": false})
	assert.ErrorIs(t, u.call("terminal_send", args{"text": "no"}).Err, tools.Denied)
	u.send("yes")
	assert.EqualValues(t, 2, guarded.Load())
	assert.NoFileExists(t, filepath.Join(u.a.Cwd(), "no"))
	assert.FileExists(t, filepath.Join(u.a.Cwd(), "yes"))

	require.NoError(t, registry.Restrict(c, tools.Filter{Deny: []string{"bash"}}))
	assert.ErrorIs(t, u.call("terminal_send", args{"text": "true"}).Err, tools.Denied)
	assert.ErrorIs(t, u.call("terminal_open", args{}).Err, tools.Denied)
}

func TestTheToolsAreOfferedOnceTheSkillIsLoadedAndAfterAResume(t *testing.T) {
	t.Parallel()
	tree := shelltest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{terminal.Plugin(), skills.Plugin(), skillstool.Plugin()},
		Model: func(r *modeltest.Request) modeltest.Reply {
			if r.Step() == 0 && !r.Mentions("go on") {
				return modeltest.Use("skill", args{"name": "terminal-tools"})
			}
			return modeltest.Say("done")
		},
	})
	a := tree.Agent()
	tree.Ask(a, "debug it")
	a.Dispose()
	tree.Ask(tree.Resume(a.ID()), "go on")
	requests := tree.Model.Requests()
	require.Len(t, requests, 3)
	assert.NotContains(t, string(requests[0].Body), "terminal_")
	assert.NotContains(t, string(requests[0].Body), "available_skills")
	assert.Contains(t, string(requests[0].Body), "load the skill terminal-tools")
	assert.Contains(t, requests[1].ToolNames(), "terminal_send")
	assert.Equal(t, requests[1].ToolNames(), requests[2].ToolNames())
}

func TestUndoTakesBackWhatATerminalChanged(t *testing.T) {
	t.Parallel()
	tree := shelltest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{terminal.Plugin(), fslocal.Plugin(), commands.Plugin(), undo.Plugin()},
		Patch:   patient,
		Model:   modeltest.Steps(modeltest.Use("terminal_send", args{"sessionId": "pty-1", "text": "touch made"}), modeltest.Say("done")),
	})
	a := tree.Agent()
	require.NoError(t, tree.Call(a, "terminal_open", "{}").Err)
	tree.Ask(a, "make it")
	require.FileExists(t, filepath.Join(a.Cwd(), "made"))
	_, err := dshtest.Service(tree, commands.Key).Run(t.Context(), a, "/undo")
	require.NoError(t, err)
	assert.NoFileExists(t, filepath.Join(a.Cwd(), "made"))
}

func BenchmarkSend(b *testing.B) {
	for _, command := range []string{"true", "seq 100000", "seq 1000000"} {
		b.Run(command, func(b *testing.B) {
			tree := shelltest.Boot(b, dshtest.Options{Plugins: []plugin.Definition{terminal.Plugin()}, Patch: patient})
			a := tree.Agent()
			require.NoError(b, tree.Call(a, "terminal_open", "{}").Err)
			for b.Loop() {
				result := tree.Call(a, "terminal_send", fmt.Sprintf(`{"sessionId":"pty-1","text":%q}`, command))
				require.Contains(b, result.Text[len(result.Text)-len(ready):], ready)
			}
		})
	}
}
