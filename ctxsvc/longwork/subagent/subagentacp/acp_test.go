package subagentacp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/serve/clienttest"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagentacp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	os.Exit(m.Run())
}

type object = map[string]any

func boot(t *testing.T, config object) *dshtest.Tree {
	return dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{subprocesslocal.Plugin(), subagentacp.Plugin()},
		Patch: string(jsonx.Must([]object{{"id": "subagent-acp", "config": config}}))})
}

func start(ctx context.Context, tree *dshtest.Tree, prompt string) (*subagent.Run, error) {
	return dshtest.Service(tree, subagent.Key).Start(ctx, "acp", tree.Agent(), subagent.Request{Prompt: prompt})
}

// delegate reports a start that failed as a result with no stop reason.
func delegate(t *testing.T, tree *dshtest.Tree, prompt string) subagent.Result {
	run, err := start(t.Context(), tree, prompt)
	if err != nil {
		return subagent.Result{Cause: fault.From(err)}
	}
	result, err := run.Wait()
	require.NoError(t, err)
	require.NoError(t, run.Dispose())
	return result
}

// scripted configures an agent that is a shell script, which these functions help.
func scripted(script string) object {
	const functions = `echo $$ > pid
answer() { read -r line; echo "{\"jsonrpc\":\"2.0\",$(echo "$line" | grep -o '"id":"[^"]*"'),$1}"; }
open() { answer '"result":{"protocolVersion":1}'; answer '"result":{"sessionId":"s"}'; }
chunk() { echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","messageId":"'$2'","content":{"type":"text","text":"'"$1"'"}}}}'; }
end() { answer '"result":{"stopReason":"'$1'"}'; }
`
	return object{"command": "sh", "args": []string{"-c", functions + script}, "disposeEofGraceMs": 200, "disposeGraceMs": 200}
}

func requireReaped(t *testing.T, tree *dshtest.Tree) {
	data, err := os.ReadFile(filepath.Join(tree.Cwd, "pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
	require.NoError(t, err)
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
}

func TestAChildsTokensCountInBudgets(t *testing.T) {
	const usage = `"usage":{"inputTokens":90,"outputTokens":10,"totalTokens":100}`
	tree, spent := boot(t, scripted(`open; answer '"result":{"stopReason":"end_turn",`+usage+`}'`)), 0
	require.NoError(t, budget.Meter(tree.Context, func(*agent.Agent) (func(int), error) {
		return func(tokens int) { spent += tokens }, budget.Check(spent, 100)
	}))
	assert.Equal(t, subagent.Completed, delegate(t, tree, "work").StopReason)
	assert.Equal(t, budget.Spent, delegate(t, tree, "more").Cause.Code)
}

func TestHoweverAChildEndsItIsReaped(t *testing.T) {
	for name, test := range map[string]struct {
		script, limit, output, cause string
		value                        int
		stop                         subagent.StopReason
		code                         fault.Code
	}{
		"answers and exits":  {script: `echo banner; open; chunk a; chunk b; end end_turn`, stop: subagent.Completed, output: "ab"},
		"several messages":   {script: `open; chunk a 1; chunk b 2; chunk c 2; chunk " " 3; end end_turn`, stop: subagent.Completed, output: "bc"},
		"streams quickly":    {script: `open; yes "$(chunk a)" | head -5000; end end_turn`, stop: subagent.Completed, output: strings.Repeat("a", 5000)},
		"sees no secret":     {script: `open; chunk "[$DEEPSEEK_API_KEY]"; end end_turn`, stop: subagent.Completed, output: "[]"},
		"will not leave":     {script: `trap '' TERM; open; end end_turn; sleep 600`, stop: subagent.Completed},
		"runs out of tokens": {script: `open; chunk a; end max_tokens`, stop: subagent.MaxTokens, output: "a", code: "MAX_TOKENS"},
		"refuses":            {script: `open; end refusal`, stop: subagent.Refusal, code: "REFUSED"},
		"cancels itself":     {script: `open; end cancelled`, stop: subagent.Aborted, code: llm.Cancelled},
		"stops otherwise":    {script: `open; end max_turn_requests`, stop: subagent.Errored, code: subagentacp.Failed, cause: "max_turn_requests"},
		"wants a login":      {script: `answer '"error":{"code":-32000,"message":"log in"}'`, code: subagentacp.Failed, cause: "initialize: log in"},
		"fails as Codex does": {script: `open; echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"_meta":{"codex":{"threadStatus":{"type":"systemError"}}}}}}'; chunk why; end end_turn`,
			stop: subagent.Errored, output: "why", code: subagentacp.Failed, cause: "turn failed"},
		"speaks version 2":    {script: `answer '"result":{"protocolVersion":2}'`, code: subagentacp.Failed, cause: "version 2"},
		"dies at once":        {script: `exit 3`, code: subagentacp.Exited, cause: "exit code 3"},
		"dies at work":        {script: `open; read -r _; chunk a; sleep 600 & kill -9 $$`, stop: subagent.Errored, output: "a", code: subagentacp.Exited, cause: "SIGKILL"},
		"never starts":        {script: `sleep 600`, limit: "startTimeoutMs", value: 500, code: subagentacp.Silent, cause: "startTimeoutMs"},
		"hangs without input": {script: `open; sleep 600`, limit: "idleTimeoutMs", value: 200, stop: subagent.Errored, code: subagentacp.Silent, cause: "idleTimeoutMs"},
		"floods with lines":   {script: `open; yes`, stop: subagent.Errored, code: subagentacp.Flooded, cause: "not protocol messages"},
		"floods one line":     {script: `open; cat /dev/zero`, stop: subagent.Errored, code: subagentacp.Flooded, cause: "16 MiB"},
		"floods with updates": {script: `open; yes "$(chunk)"`, limit: "maxOutputBytes", value: 50_000, stop: subagent.Errored, code: subagentacp.Flooded, cause: "maxOutputBytes"},
		"floods with requests": {script: `open; yes '{"jsonrpc":"2.0","id":1,"method":"x"}'`, limit: "idleTimeoutMs", value: 200,
			stop: subagent.Errored, code: subagentacp.Silent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := scripted(test.script)
			if test.limit != "" {
				config[test.limit] = test.value
			}
			tree := boot(t, config)
			result := delegate(t, tree, "work")
			assert.Equal(t, test.stop, result.StopReason)
			assert.Equal(t, test.output, result.Output)
			if requireReaped(t, tree); test.code == "" {
				assert.Nil(t, result.Cause)
			} else if assert.NotNil(t, result.Cause) {
				assert.Equal(t, test.code, result.Cause.Code)
				assert.Contains(t, result.Cause.Message, test.cause)
			}
		})
	}
}

func TestStderrIsLoggedAndKeptFromTheModel(t *testing.T) {
	tree := boot(t, scripted(`head -c 1000000 /dev/zero >&2; echo private >&2`))
	assert.NotContains(t, delegate(t, tree, "work").Cause.Message, "private")
	assert.Contains(t, tree.Logs(), "private")
	assert.Less(t, len(tree.Logs()), 20_000)
}

func TestAMissingProgramFailsTheStart(t *testing.T) {
	assert.Equal(t, subprocess.SpawnFailed, delegate(t, boot(t, object{"command": "no-such-agent"}), "work").Cause.Code)
}

func TestCancelling(t *testing.T) {
	appears := func(tree *dshtest.Tree, name string) {
		dshtest.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(tree.Cwd, name)); return err == nil }, name)
	}
	tree := boot(t, scripted(`touch ready; sleep 600`))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { appears(tree, "ready"); cancel() }()
	_, err := start(ctx, tree, "work")
	require.ErrorIs(t, err, llm.Cancelled)
	requireReaped(t, tree)

	config := scripted(`open; read -r _; chunk partial; touch ready; cat > rest`)
	config["disposeEofGraceMs"] = 60_000
	tree = boot(t, config)
	run, err := start(t.Context(), tree, "work")
	require.NoError(t, err)
	appears(tree, "ready")
	require.NoError(t, run.Dispose())
	requireReaped(t, tree)
	result, _ := run.Wait()
	assert.Equal(t, subagent.Aborted, result.StopReason)
	assert.Equal(t, "partial", result.Output)
	rest, _ := os.ReadFile(filepath.Join(tree.Cwd, "rest"))
	assert.Contains(t, string(rest), "session/cancel")
}

// The patch is the one in docs/subagents.md.
func TestDshIsItsOwnChild(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch child := r.Mentions("/permission danger-full-access"); {
		case child && r.Step() == 0:
			reply := modeltest.Use("bash", object{"command": "echo hi > note", "description": "Write a note"})
			reply.Text = "I will write."
			return reply
		case child:
			return modeltest.Say("Written.")
		case r.Step() == 0:
			return modeltest.Use("subagent_acp", object{"description": "a child", "prompt": "/permission danger-full-access"})
		}
		return modeltest.Say("It said: " + r.LastResult())
	})
	w.SkipAudit() // the child keeps its log in a home of its own
	page, err := os.ReadFile(filepath.Join(dshtest.Root(t), "docs", "subagents.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## ACP agents")
	_, patch, _ := strings.Cut(section, "```yaml\n")
	patch, _, _ = strings.Cut(patch, "```")
	path := filepath.Join(t.TempDir(), "child.yml")
	dshtest.WriteFile(t, path, patch)
	w.Env = append(w.Env, "PATH="+filepath.Dir(dshtest.Binary(t))+":"+os.Getenv("PATH"))
	p := w.Run("--profile", "headless", "--patch", path, "delegate")
	assert.Zero(t, p.Exit())
	assert.Equal(t, "It said: Written.\n", p.Output(), p.Errors())
	assert.FileExists(t, filepath.Join(w.Cwd, "note"), w.Model.Requests()[2].LastResult())
}

func TestAChildIsHeldToItsParentsSandbox(t *testing.T) {
	for _, test := range []struct{ mode, sandbox, writes string }{
		{"read-only", "parent", "state "},
		{"workspace-write", "parent", "state workspace "},
		{"danger-full-access", "parent", "state workspace home "},
		{"read-only", "none", "state workspace home "},
	} {
		root, err := filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
		state, home := filepath.Join(root, "agent", "state"), filepath.Join(root, "home")
		require.NoError(t, errors.Join(os.Mkdir(home, 0o700), os.Mkdir(filepath.Dir(state), 0o700)))
		config := scripted(fmt.Sprintf(`open; mkdir -p %[1]q; try() { touch "$2/file" && chunk "$1 "; }; try state %[1]q; try workspace .; try home %[2]q; end end_turn`, state, home))
		config["stateDirs"], config["sandbox"] = []string{state}, test.sandbox
		result := delegate(t, bootConfined(t, home, test.mode, config), "work")
		require.Nil(t, result.Cause)
		assert.Equal(t, test.writes, result.Output, test)
	}
}

func TestAChildThatFailsInTheSandboxNamesBothRemedies(t *testing.T) {
	const remedies = "`stateDirs`, or set `sandbox: none`, on the subagent-acp row of the provider \"acp\""
	for _, script := range []string{`touch state || exit 1`, `answer '"error":{"code":-32603,"message":"denied"}'`, `cat > /dev/null`} {
		config := scripted(script)
		config["startTimeoutMs"] = 300
		assert.ErrorContains(t, delegate(t, bootConfined(t, "", "read-only", config), "work").Cause, remedies)
	}
	assert.NotContains(t, delegate(t, boot(t, scripted(`exit 1`)), "work").Cause.Message, "sandbox")

	noSandbox := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{subprocesslocal.Plugin(), subagentacp.Plugin(), sandboxpolicy.Plugin()},
		Patch: "[{id: subagent-acp, config: {command: sh}}, {id: sandbox-policy, config: {mode: read-only}}]"})
	assert.ErrorContains(t, delegate(t, noSandbox, "work").Cause, "`sandbox: none`")
}

func TestAChildIsLoggedInAndPutInItsMode(t *testing.T) {
	config := scripted(`note() { answer "$1"; echo "$line" >> asked; }
note '"result":{"protocolVersion":1}'; note '"result":{}'
note '"result":{"sessionId":"s","modes":{"currentModeId":"ask","availableModes":[{"id":"ask","name":"A"},{"id":"edit","name":"E"}]}}'
note '"result":{}'; end end_turn`)
	config["authMethod"], config["mode"] = "key", "edit"
	tree := boot(t, config)
	require.Nil(t, delegate(t, tree, "work").Cause)
	asked, err := os.ReadFile(filepath.Join(tree.Cwd, "asked"))
	require.NoError(t, err)
	assert.Regexp(t, `(?s)"notices":\{\}.*"methodId":"key".*session/new.*"modeId":"edit"`, string(asked))

	config["mode"] = "edits"
	assert.ErrorContains(t, delegate(t, boot(t, config), "work").Cause, "`mode: edits`, but the agent's modes are [ask, edit]")
}

func TestTheParentsCommandsCannotReadAChildsKeys(t *testing.T) {
	config := scripted(`open; read -r _; cat`)
	config["env"] = object{"AGENT_KEY": "for-the-child"}
	tree := bootConfined(t, "", "workspace-write", config)
	run, err := start(t.Context(), tree, "work")
	require.NoError(t, err)
	defer func() { assert.NoError(t, run.Dispose()) }()
	result, err := dshtest.Service(tree, shell.Key).Run(t.Context(), shell.Request{
		Command: `grep -l 'AGENT_KEY=for-the-chil[d]' /proc/[0-9]*/environ; echo looked`, Policy: dshtest.Service(tree, sandbox.PolicyKey).Resolve(tree.Agent()),
	})
	require.NoError(t, err)
	assert.Equal(t, "looked\n", result.Stdout.Text)
}

func bootConfined(t *testing.T, home, mode string, config object) *dshtest.Tree {
	return dshtest.Boot(t, dshtest.Options{Home: home, Plugins: []plugin.Definition{subprocesslocal.Plugin(), subagentacp.Plugin(), sandboxpolicy.Plugin(), sandboxlocal.Plugin(), bash.SandboxPlugin()},
		Patch: string(jsonx.Must([]object{{"id": "subagent-acp", "config": config}, {"id": "sandbox-policy", "config": object{"mode": mode}}}))})
}

func TestStateDirsOpenNeitherTheHomeNorWhereALinkLeads(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	home, link := filepath.Join(root, "home"), filepath.Join(root, "link")
	require.NoError(t, errors.Join(os.Mkdir(home, 0o700), os.Symlink(t.TempDir(), link)))
	for dir, says := range map[string]string{home + "/plugins": "dsh's own", link + "/state": "real path"} {
		tree := bootConfined(t, home, "workspace-write", object{"command": "true", "stateDirs": []string{dir}})
		assert.ErrorContains(t, delegate(t, tree, "work").Cause, says)
		tree.Close()
	}
	assert.NoDirExists(t, link+"/state")
}

func TestAgentsNestOnlySoDeep(t *testing.T) {
	for depth, want := range map[string]string{"2": "3", "3": ""} {
		tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{subprocesslocal.Plugin(), subagentacp.Plugin()}, Env: []string{"ACP_SUBAGENT_DEPTH=" + depth},
			Patch: string(jsonx.Must([]object{{"id": "subagent-acp", "config": scripted(`open; chunk $ACP_SUBAGENT_DEPTH; end end_turn`)}}))})
		result := delegate(t, tree, "work")
		if assert.Equal(t, want, result.Output); want == "" {
			assert.Equal(t, subagent.DepthExceeded, result.Cause.Code)
		}
	}
}

func TestAnAgentOnTheOfficialTypeScriptLibrary(t *testing.T) {
	script := filepath.Join(clienttest.Peers(t), "agent.mjs")
	for permission, option := range map[string]string{"reject": "no", "allow": "yes"} {
		cwd := t.TempDir()
		result := delegate(t, boot(t, object{"command": "node", "args": []string{script}, "permission": permission, "cwd": cwd}), "你好")
		require.Nil(t, result.Cause)
		assert.JSONEq(t, fmt.Sprintf(`{"prompt": [{"type": "text", "text": "你好"}], "cwd": %q, "outcome": {"outcome": "selected", "optionId": %q}}`, cwd, option), result.Output)
	}
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	tree := boot(t, scripted(`open; yes "$(chunk "$(printf '%50000s' x)")"`))
	result := delegate(t, tree, "work")
	assert.Equal(t, subagentacp.Flooded, result.Cause.Code)
	assert.LessOrEqual(t, len(result.Output), 4<<20)
	requireReaped(t, tree)
}
