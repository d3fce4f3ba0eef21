package shelltool_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

func TestResults(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{Model: modeltest.Steps(modeltest.Say("ok"))})
	a := tree.Agent()
	values, err := schema.Compile(dshtest.Service(tree, tools.Key).Get(a, "bash").Output)
	require.NoError(t, err)
	for command, want := range map[string]string{
		"echo 你好":                          "你好\n",
		"cat":                              "(no output)",
		"printf out; echo err >&2; exit 7": "out\n[stderr]\nerr\n[exit code: 7]",
		"kill -9 $$":                       "(no output)\n[killed by signal: SIGKILL]",
		`printf 'a\xffb'`:                  "a\uFFFDb",
		"mkdir sub; cd sub; X=1; exit 127": "(no output)\n[exit code: 127]",

		"echo Read-only file system: permission denied >&2":        "[stderr]\nRead-only file system: permission denied\n",
		"echo $X$TERM $PAGER $DSH_SHELL $DSH_HOME $DSH_SESSION_ID": "dumb cat 1 " + tree.Home + " " + a.ID() + "\n",
	} {
		result := tree.Call(a, "bash", shelltest.Args(command))
		assert.Equal(t, want, result.Text)
		assert.NoError(t, values.Validate(jsonx.Must(result.Value)))
	}
	assert.Equal(t, filepath.Join(tree.Cwd, "sub")+"\n", shelltest.Bash(t, tree, a, "pwd", "workdir", "sub"))
	assert.Contains(t, string(jsonx.Must(tree.Call(a, "bash", shelltest.Args(":", "timeoutMs", 1e30)).Value)), `"timeoutMs":600000`)
	assert.NoError(t, values.Validate(jsonx.Must(tree.Call(a, "bash", shelltest.Args(":", "run_in_background", true)).Value)))
}

func TestBadArguments(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{})
	for want, args := range map[string]string{
		"invalid command":     shelltest.Args(" \n"),
		"not a known key":     shelltest.Args(":", "timeout", 5),
		"invalid timeoutMs":   shelltest.Args(":", "timeoutMs", 0),
		"nowhere":             shelltest.Args(":", "workdir", "nowhere"),
		"justification":       shelltest.Args(":", "sandbox_permissions", "danger-full-access"),
		"only valid together": shelltest.Args(":", "justification", "why"),
	} {
		assert.ErrorContains(t, tree.Call(tree.Agent(), "bash", args).Err, want)
	}
}

func TestAskingForNoMoreThanTheModeIsNoError(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{})
	for _, mode := range []string{"workspace-write", "read-only"} {
		assert.Equal(t, "ran\n", shelltest.Bash(t, tree, tree.Agent(), "echo ran | tee file", "sandbox_permissions", mode))
	}
}

func TestWorkdirMayStartAtHome(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(home, "src", "project"), 0o777))
	tree := shelltest.Boot(t, dshtest.Options{Env: []string{"HOME=" + home}})
	assert.Equal(t, "project\n", shelltest.Bash(t, tree, tree.Agent(), "ls", "workdir", "~/src"))
}

func TestBounds(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{Patch: "- {id: bash-sandbox, config: {maxOutputBytes: 100, maxSpillBytes: 5000}}"})
	long := shelltest.Bash(t, tree, nil, "seq 1000")
	assert.Regexp(t, `(?s)^1\n2\n.*bytes omitted.*\n1000\n\[output truncated`, long)
	path := regexp.MustCompile(`full output: (.*)]`).FindStringSubmatch(long)[1]
	assert.Equal(t, "1\n", shelltest.Bash(t, tree, nil, "head -1 "+path))
	assert.Contains(t, shelltest.Bash(t, tree, nil, "seq 10000"), "could not be kept")

	endless := shelltest.Bash(t, tree, nil, "yes", "timeoutMs", 100)
	assert.Less(t, len(endless), 300)
	assert.Contains(t, endless, "[timed out after 100ms]\n[killed by signal: SIGTERM]")
	tree.Close()
	assert.NoFileExists(t, path)
}

func TestATrappedTimeoutIsReported(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{})
	timeout := 25
	dshtest.Eventually(t, func() bool { // until the trap is set in time
		timeout *= 2
		output := shelltest.Bash(t, tree, nil, "trap 'echo trapped; exit 0' TERM; sleep 300 & wait", "timeoutMs", timeout)
		assert.Contains(t, output, "[timed out")
		return strings.HasPrefix(output, "trapped") && strings.HasSuffix(output, "ms]")
	}, "the trap runs")
}

func TestLeftovers(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{Patch: "- {id: bash-sandbox, config: {graceMs: 50}}"})
	assert.Regexp(t, `^done\n\[a background process still held the output[^\n]*$`, shelltest.Bash(t, tree, nil, "sleep 300 & echo done"))
	shelltest.Bash(t, tree, nil, "exec >/dev/null 2>&1; (until [ -e go ]; do sleep 0.01; done; touch survived) &")
	shelltest.Bash(t, tree, nil, "touch go")
	awaitFile(t, tree, "survived")
}

func awaitFile(t *testing.T, tree *dshtest.Tree, name string) {
	dshtest.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(tree.Cwd, name)); return err == nil }, name)
}

func TestCancel(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{Model: modeltest.Steps(modeltest.Use("bash", shelltest.Args("touch begun; sleep 300")))})
	a := tree.Agent()
	require.NoError(t, a.Followup(dshtest.Human("go")))
	awaitFile(t, tree, "begun")
	a.Cancel(session.Cause{Kind: agent.ByUser}, false)
	assert.Equal(t, session.Aborted, tree.Wait(a).Kind)
	assert.Equal(t, tools.Aborted, dshtest.Logged(t, a.Session(), session.ToolResult)[0].Error.Code)
}

func TestBackground(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{})
	a := tree.Agent()
	assert.Equal(t, "started background job bash-1", shelltest.Bash(t, tree, a, "echo first\nexec sleep 300", "run_in_background", true, "timeoutMs", 1))
	dshtest.Eventually(t, func() bool {
		return tree.Call(a, "job_output", `{"job_id":"bash-1"}`).Text == "first\n[status: running]"
	}, "output")
	assert.Equal(t, "bash-1 [bash] running — echo first exec sleep 300", tree.Call(a, "job_list", "").Text)
	assert.Equal(t, "requested cancellation of job bash-1", tree.Call(a, "job_kill", `{"job_id":"bash-1"}`).Text)
	assert.Equal(t, "(no new output)\n[status: killed, signal: SIGTERM]", tree.Call(a, "job_output", `{"job_id":"bash-1","wait":true}`).Text)
	assert.Contains(t, tree.Call(a, "job_kill", `{"job_id":"bash-1"}`).Text, "already finished")
	assert.Error(t, tree.Call(a, "bash", shelltest.Args(":", "run_in_background", true, "workdir", "nowhere")).Err)
}

func TestOnlyWhatCanBeHonouredIsOffered(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{subprocesslocal.Plugin(), bash.LocalPlugin(), shell.EnvPlugin(), shelltool.Plugin()},
		Patch:   "- {id: tool-bash, config: {enableRunInBackground: false}}",
	})
	assert.NotRegexp(t, "sandbox_permissions|run_in_background", string(dshtest.Service(tree, tools.Key).Get(nil, "bash").Parameters))
	assert.Equal(t, "ran\n", shelltest.Bash(t, tree, nil, "echo ran"))
	assert.ErrorIs(t, tree.Call(nil, "bash", shelltest.Args(":", "run_in_background", true)).Err, tools.InvalidArgs)

	env, value := dshtest.Service(tree, shell.EnvKey), func(*agent.Agent) string { return "mine" }
	assert.Error(t, env.Register(tree.Context, "DSH_HOME", value))
	assert.Error(t, env.Register(tree.Context, "PATH", value))
	require.NoError(t, env.Register(tree.Context, "DSH_MINE", value))
	assert.Equal(t, "mine\n", shelltest.Bash(t, tree, nil, "echo $DSH_MINE"))
}
