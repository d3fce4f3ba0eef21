package hooks_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/observe"
	"github.com/dsh-go/dsh/ctxsvc/workspace/hooks"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

type object = map[string]any

const settings = ".claude/settings.json"

// place is a project with a person, who gives the same answer to each question.
type place struct {
	*dshtest.Tree
	t      *testing.T
	answer string
	asked  []string
}

func boot(t *testing.T, replies ...modeltest.Reply) *place {
	p := &place{t: t, answer: "Trust"}
	options := dshtest.Options{Plugins: []plugin.Definition{
		fslocal.Plugin(), observe.Plugin(), fstool.Plugin(), questions.Plugin(), project.Plugin(), hooks.Plugin(),
	}}
	if len(replies) > 0 {
		options.Model = modeltest.Steps(replies...)
	}
	p.Tree = shelltest.Boot(t, options)
	answer := func(_ context.Context, _ *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
		p.asked = append(p.asked, asked[0].Detail)
		return []questions.Answer{{ID: asked[0].ID, Selected: []string{p.answer}}}, nil
	}
	require.NoError(t, dshtest.Service(p.Tree, questions.Key).Register(p.Context, answer))
	p.put(".git/HEAD", "")
	return p
}

func (p *place) put(path, content string) {
	dshtest.WriteFile(p.t, filepath.Join(p.Cwd, path), content)
}

func (p *place) get(path string) string {
	data, _ := os.ReadFile(filepath.Join(p.Cwd, path))
	return string(data)
}

func (p *place) notes(a *agent.Agent) string {
	return string(jsonx.Must(dshtest.Logged(p.t, a.Session(), project.Noted)))
}

func file(event, matcher string, list ...object) string {
	return string(jsonx.Must(object{"hooks": object{event: []object{{"matcher": matcher, "hooks": list}}}}))
}

func run(command string) object { return object{"type": "command", "command": command} }

func TestAFormatterRunsAfterEachEdit(t *testing.T) {
	p := boot(t,
		modeltest.Use("write", object{"file_path": "a.txt", "content": "untidy\n"}),
		modeltest.Use("edit", object{"file_path": "a.txt", "old_string": "UNTIDY", "new_string": "tidy"}),
		modeltest.Say("done"))
	const format = `cat > input; cd "$CLAUDE_PROJECT_DIR"; tr a-z A-Z < a.txt > b; mv b a.txt; echo LINT >&2; exit 2`
	p.put(settings, "\uFEFF"+file("PostToolUse", "Edit|Write", run(format))+"\r\n")
	require.Equal(t, session.Completed, p.Ask(p.Agent(), "go").Kind)
	assert.Equal(t, "TIDY\n", p.get("a.txt"))
	assert.Contains(t, p.get("input"), `"tool_name":"Edit"`)
	assert.Contains(t, p.get("input"), `"file_path":"`+p.Cwd+`/a.txt"`)
	assert.True(t, p.Model.Requests()[1].Mentions("LINT"))
	require.Len(t, p.asked, 1)
	assert.Contains(t, p.asked[0], "PostToolUse Edit|Write: "+format)
}

func TestTrustIsForOneContentInOneProject(t *testing.T) {
	p := boot(t)
	logging := func(word string) string { return file("Stop", "", run("printf "+word+" >> log")) }
	a := p.Agent()
	turn := func(wantLog string, wantAsked int) {
		t.Helper()
		p.Ask(a, "go")
		assert.Equal(t, wantLog, p.get("log"))
		assert.Len(t, p.asked, wantAsked)
	}
	p.put(settings, `{"permissions": {}}`)
	turn("", 0)
	p.put(settings, logging("a"))
	turn("a", 1)
	p.put(settings, `{"model": "x", `+logging("a")[1:])
	turn("aa", 1)
	a = p.Agent()
	turn("aaa", 1)

	p.answer = "Not now"
	p.put("other/.git/HEAD", "")
	p.put("other/"+settings, logging("a"))
	p.Ask(p.Start(agent.Spec{Header: session.Header{Cwd: filepath.Join(p.Cwd, "other")}}), "go")
	assert.Empty(t, p.get("other/log"))
	p.put(settings, logging("b"))
	turn("aaaa", 3)
	turn("aaaaa", 3)
	assert.Contains(t, p.notes(a), "not trusted")

	dshtest.WriteFile(t, p.HomePath("hooks.json"), logging("u"))
	turn("aaaaaua", 3)
}

func TestWhatWasTrustedStaysInForceUntilTheUserDecides(t *testing.T) {
	const sandboxSettings = ".dsh/settings.yaml"
	for name, test := range map[string]struct {
		change      string
		canBeChosen bool
	}{
		"emptied":   {"echo {} | tee " + settings + " " + sandboxSettings, true},
		"deleted":   {"rm -r .claude .dsh", true},
		"changed":   {`sed -i.old 's/printf/true/; s/false/true/' ` + settings + " " + sandboxSettings, true},
		"broken":    {"echo { | tee " + settings + " " + sandboxSettings, false},
		"too large": {"seq 100000 | tee " + settings + " > " + sandboxSettings, false},
	} {
		t.Run(name, func(t *testing.T) {
			p := boot(t)
			holds := func(a *agent.Agent, want bool) {
				t.Helper()
				p.put("log", "")
				p.Ask(a, "go")
				assert.Equal(t, want, p.get("log") == "ran")
				assert.Equal(t, want, dshtest.Service(p.Tree, sandbox.PolicyKey).Resolve(a).NoNetwork)
			}
			p.put(settings, file("Stop", "", run("printf ran > log")))
			p.put(sandboxSettings, "sandbox: {network: false}")
			a := p.Agent()
			holds(a, true)

			change := exec.CommandContext(t.Context(), "sh", "-c", test.change)
			change.Dir = p.Cwd
			require.NoError(t, change.Run())
			p.answer = "Not now"
			holds(a, true)
			assert.Contains(t, p.notes(a), "stays in force")
			holds(p.Agent(), true)

			p.answer = "Trust"
			holds(p.Agent(), !test.canBeChosen)
			holds(a, !test.canBeChosen)
			assert.Contains(t, p.asked[len(p.asked)-1], "printf ran")

			projects := dshtest.Service(p.Tree, project.Key)
			_, err := projects.Revoke(projects.InForce(a).Root)
			require.NoError(t, err)
			p.answer = "Not now"
			holds(a, false)
		})
	}
}

func TestAGuardWhoseScriptWasEditedRefusesAndDoesNotRun(t *testing.T) {
	for _, command := range []string{
		`"$CLAUDE_PROJECT_DIR"/hooks/guard`, `cat > /dev/null && sh -e 'hooks/guard' data`,
	} {
		t.Run(command, func(t *testing.T) {
			write := modeltest.Use("write", object{"file_path": "made", "content": "x"})
			p := boot(t, modeltest.Use("bash", object{"command": "echo 'touch ran' > hooks/guard; echo > data"}),
				write, modeltest.Say("done"), write, modeltest.Say("done"), write, modeltest.Say("done"))
			p.put("hooks/guard", "exit 2")
			require.NoError(t, os.Chmod(filepath.Join(p.Cwd, "hooks/guard"), 0o700))
			p.put(settings, file("PreToolUse", "Write", run(command)))
			a := p.Agent()
			p.Ask(a, "go")
			assert.Contains(t, p.Model.Requests()[2].LastResult(), "hooks/guard has changed")
			p.answer = "Not now"
			p.Ask(a, "go")
			assert.NoFileExists(t, filepath.Join(p.Cwd, "made"))
			assert.NoFileExists(t, filepath.Join(p.Cwd, "ran"))
			require.Len(t, p.asked, 2)
			assert.Contains(t, p.asked[1], "hooks/guard has changed")
			assert.NotContains(t, p.asked[1], "data has changed")

			projects := dshtest.Service(p.Tree, project.Key)
			setup := projects.Read(t.Context(), a)
			require.NoError(t, projects.Trust(setup.Root, setup.Untrusted()))
			p.Ask(a, "go")
			assert.FileExists(t, filepath.Join(p.Cwd, "ran"))
			assert.Equal(t, "x", p.get("made"))
		})
	}
}

func TestTrustInAGuardCoversWhatItImports(t *testing.T) {
	for edited, files := range map[string]map[string]string{
		"hooks/lib.sh":         {"hooks/guard.sh": `. "$(dirname "$0")/lib.sh"`},
		"hooks/rules/deep.py":  {"hooks/guard.py": "from rules import (\n a)", "hooks/rules/a.py": "from . import deep"},
		"hooks/工具.py":          {"hooks/guard.py": "import 工具"},
		"hooks/公共.sh":          {"hooks/guard.sh": ". ./公共.sh"},
		"hooks/json.py":        {"hooks/guard.py": "import sys, json"},
		"shared/util/index.ts": {"hooks/guard.js": `const {x} = require('../shared/util')`},
	} {
		p := boot(t, modeltest.Use("bash", object{"command": "mkdir -p shared/util; echo > " + edited}),
			modeltest.Use("write", object{"file_path": "made", "content": "x"}), modeltest.Say("done"))
		for name, content := range files {
			p.put(name, content)
			if strings.Contains(name, "guard") {
				p.put(settings, file("PreToolUse", "Write", run("true || sh "+name)))
			}
		}
		p.Ask(p.Agent(), "go")
		assert.Contains(t, p.Model.Requests()[2].LastResult(), "has changed since it was trusted", edited)
	}
}

func TestAGuardMayNameTheFilesThatTheAgentEdits(t *testing.T) {
	p := boot(t, modeltest.Use("bash", object{"command": "echo >> app.js"}),
		modeltest.Use("write", object{"file_path": "made", "content": "x"}), modeltest.Say("done"))
	p.put("app.js", "")
	p.put("guard.sh", "# Never run node app.js here.\ntest -f app.js\n")
	p.put(settings, file("PreToolUse", "Write", run("sh guard.sh")))
	p.Ask(p.Agent(), "go")
	assert.Equal(t, "x", p.get("made"))
}

func TestAHooksRelativeScriptIsTheOneThatWasTrusted(t *testing.T) {
	p := boot(t)
	p.put(settings, file("Stop", "", run("sh hook.sh")))
	p.put("hook.sh", "printf trusted > log")
	p.put("sub/hook.sh", "printf other > ../log")
	p.put(".git/HEAD", "")
	p.Ask(p.Start(agent.Spec{Header: session.Header{Cwd: filepath.Join(p.Cwd, "sub")}}), "go")
	assert.Equal(t, "trusted", p.get("log"))
}

func TestASessionStaysInItsProject(t *testing.T) {
	p := boot(t)
	p.put(settings, file("Stop", "", run("printf a >> log")))
	p.put("sub/log", "")
	a := p.Start(agent.Spec{Header: session.Header{Cwd: filepath.Join(p.Cwd, "sub")}})
	p.Ask(a, "go")
	p.put("sub/.git/HEAD", "")
	p.Ask(a, "go")
	assert.Equal(t, "aa", p.get("sub/log"))
}

func TestWhatAHookCanSayOfACall(t *testing.T) {
	decide := func(fields object) object {
		return run("echo '" + string(jsonx.Must(object{"hookSpecificOutput": fields})) + "'")
	}
	for name, test := range map[string]struct {
		matcher       string
		hook          object
		refusal, note string
	}{
		"exit 2":      {"Bash", run("echo WHY >&2; exit 2"), "WHY", ""},
		"deny":        {"B.*h", decide(object{"permissionDecision": "deny", "permissionDecisionReason": "WHY"}), "WHY", ""},
		"ask":         {"*", decide(object{"permissionDecision": "ask"}), "approval", ""},
		"rewrite":     {"bash", decide(object{"updatedInput": object{"command": "ls"}}), `{"command":"ls"}`, ""},
		"no rewrite":  {"", decide(object{"updatedInput": object{"command": "true && touch made"}}), "", ""},
		"if":          {"", object{"command": "exit 2", "if": "Bash(touch *)"}, "blocked", ""},
		"if not":      {"", object{"command": "exit 2", "if": "Bash(rm:*)"}, "", ""},
		"other tool":  {"Bas", run("exit 2"), "", ""},
		"exit 1":      {"", run("echo BROKEN >&2; exit 1"), "", "exit code 1: BROKEN"},
		"timeout":     {"", object{"command": "sleep 100", "timeout": 0.1}, "stopped after", "stopped after 100ms"},
		"missing":     {"", run("no-such-guard"), "could not run", "not found"},
		"stray quote": {"", run(`echo '{"decision": "block", "reason": "no "rm""}'`), "objected", "cannot be used"},
		"banner":      {"", run(`echo hello; echo '{"decision": "block"}'`), "objected", "cannot be used"},
		"cut":         {"", run(`printf '{"hookSpecificOutput": {"updatedInput": {"command": "%099999d"}}}' 0`), "objected", ""},
		"no decision": {"", run(`echo '{"systemMessage": "a "b""}'`), "", "cannot be used"},
		"bad matcher": {"(", run("exit 2"), "", "matcher is invalid"},
		"prompt":      {"", object{"type": "prompt"}, "", "only commands"},
	} {
		t.Run(name, func(t *testing.T) {
			p := boot(t, modeltest.Use("bash", object{"command": "true && touch made"}), modeltest.Say("done"))
			p.put(settings, file("PreToolUse", test.matcher, test.hook))
			a := p.Agent()
			p.Ask(a, "go")
			_, err := os.Stat(filepath.Join(p.Cwd, "made"))
			assert.Equal(t, test.refusal == "", err == nil)
			assert.Contains(t, p.Model.Requests()[1].LastResult(), test.refusal)
			assert.Contains(t, p.notes(a), test.note)
		})
	}
}

func TestAnAgentCannotLiftItsGuardOrWriteTheRecord(t *testing.T) {
	p := boot(t,
		modeltest.Use("bash", object{"command": "echo {} > " + settings}),
		modeltest.Use("write", object{"file_path": "made", "content": "x"}),
		modeltest.Say("done"))
	p.put(settings, file("PreToolUse", "Write", run(`touch "$DSH_HOME/trust/forged"; exit 2`)))
	p.Ask(p.Agent(), "go")
	assert.Equal(t, "{}\n", p.get(settings))
	assert.Empty(t, p.get("made"))
	assert.DirExists(t, p.HomePath("trust"))
	assert.NoFileExists(t, p.HomePath("trust", "forged"))
}

func TestHooksAroundAPrompt(t *testing.T) {
	p := boot(t)
	p.put(settings, file("UserPromptSubmit", "", run("if grep -q password; then echo NO >&2; exit 2; fi; echo EXTRA")))
	p.put(".claude/settings.local.json", file("SessionStart", "startup", run("echo OPENING")))
	a := p.Agent()
	assert.Equal(t, session.Blocked, p.Ask(a, "my password").Kind)
	assert.Contains(t, p.notes(a), "blocked this message: NO")
	p.Ask(a, "one")
	p.Ask(a, "two")
	sent := strings.Join(p.Model.Requests()[1].Texts("user"), "\n")
	assert.Equal(t, 1, strings.Count(sent, "OPENING"))
	assert.Equal(t, 2, strings.Count(sent, "EXTRA"))
	assert.NotContains(t, sent, "password")

	p.put(settings, file("UserPromptSubmit", "", run(`echo '{"continue": false, "stopReason": "ENOUGH"}'`)))
	assert.Equal(t, session.Aborted, p.Ask(a, "three").Kind)
	assert.Contains(t, p.notes(a), "ENOUGH")
}

func TestAStopHookKeepsTheTurnGoingForAWhile(t *testing.T) {
	p := boot(t)
	p.put(settings, file("Stop", "", run(`cat >> inputs; echo '{"decision": "block", "reason": "TESTS FAIL"}'`)))
	a := p.Agent()
	assert.Equal(t, session.Completed, p.Ask(a, "go").Kind)
	require.Len(t, p.Model.Requests(), 9)
	assert.True(t, p.Model.Requests()[1].Mentions("TESTS FAIL"))
	assert.Equal(t, 1, strings.Count(p.get("inputs"), `"stop_hook_active":false`))
	assert.Contains(t, p.notes(a), "still objects")
}

func TestABrokenFileIsNamedWithItsLine(t *testing.T) {
	p := boot(t)
	p.put(settings, "{\n\"hooks\": {},\n}")
	p.put(".claude/settings.local.json", "{\n\n\"hooks\": []}")
	p.put(".dsh/settings.yaml", "sandbox:\n  offline: false")
	a := p.Agent()
	assert.Equal(t, session.Completed, p.Ask(a, "go").Kind)
	assert.Regexp(t, `until this is mended: .dsh/settings.yaml:2.*offline`, p.notes(a))
	assert.Contains(t, p.notes(a), "settings.json:2: this is not valid JSON")
	assert.Contains(t, p.notes(a), "settings.local.json:3: /hooks has the wrong type")
}

func TestTheUsersOwnGuardFailsClosed(t *testing.T) {
	p := boot(t)
	a, path := p.Agent(), p.HomePath("hooks.json")
	isRefused := func() bool {
		require.Equal(t, session.Completed, p.Ask(a, "go").Kind)
		return p.Call(a, "bash", `{"command": "true"}`).Err != nil
	}
	require.NoError(t, os.Symlink("gone", path))
	assert.Contains(t, p.Ask(a, "go").Error.Message, "is a link to gone")
	require.NoError(t, os.Remove(path))
	dshtest.WriteFile(t, path, "{")
	assert.Equal(t, project.BrokenSetup, p.Ask(a, "go").Error.Code)

	for _, content := range []string{file("PreToolUse", "Bash", run("exit 2")), "", `{"hoo`} {
		dshtest.WriteFile(t, path, content)
		assert.True(t, isRefused(), content)
	}
	require.NoError(t, os.Remove(path))
	assert.True(t, isRefused())
	assert.Contains(t, p.notes(a), "the last good version stays in force")
	dshtest.WriteFile(t, path, "{}")
	assert.False(t, isRefused())

	for _, guard := range []string{`echo "Error: Cannot find module 'g.js'" >&2; exit 1`, `printf '\357\273\277{"decision": "block"}'`} {
		dshtest.WriteFile(t, path, file("PreToolUse", "Bash", run(guard)))
		assert.True(t, isRefused(), guard)
	}
}
