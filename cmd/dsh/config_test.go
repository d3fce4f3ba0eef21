package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/launcher"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func assertConfigRefused(t *testing.T, p *dshtest.Process, wants ...string) {
	t.Helper()
	assert.Equal(t, []any{1, ""}, []any{p.Exit(), p.Output()}, p.Args[1:])
	for _, want := range wants {
		assert.Contains(t, p.Errors(), want)
	}
}

func configOutput(t *testing.T, p *dshtest.Process) string {
	t.Helper()
	require.Equal(t, 0, p.Exit(), p.Errors())
	return p.Output()
}

func TestLauncherUsageErrors(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	for args, want := range map[string]string{
		"":                            "there is no task",
		"--profile=":                  "there is no task",
		"sesion list":                 "did you mean dsh session?",
		"wbe":                         "did you mean dsh web?",
		"login":                       "unknown command",
		"-p --profile acp":            "one or the other",
		"--profile":                   "needs an argument",
		"--profile nope":              `there is no profile "nope"`,
		"--profile ../x":              "cannot be the name of a profile",
		"--nope":                      "unknown flag",
		"--profile headless web":      "one or the other",
		"web --patch= --dump-config":  "need a path",
		"web --dump-config task":      "takes no arguments",
		"web --patch absent.yml":      "absent.yml",
		"web --plugins absent":        "is not a directory",
		"plugin":                      "needs a command",
		"config":                      "needs a command",
		"config check --profile nope": `there is no profile "nope"`,
		"web --dump-config --dump-default-config": "not both",
		"web --patch a.yml --dump-default-config": "shows no patches",
	} {
		assertConfigRefused(t, w.Run(strings.Fields(args)...), "dsh: ", want)
	}
	assert.Contains(t, configOutput(t, w.Run("-V")), launcher.Version)
	assert.Contains(t, configOutput(t, w.Run("--help")), "--dump-config")
	assert.Empty(t, w.Model.Requests())
}

func TestUserProfileAndBundle(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	dshtest.WriteFile(t, filepath.Join(w.Home, "profiles", "review", "profile.yml"), "bundles: [base, headless, no-shell]\n")
	dshtest.WriteFile(t, filepath.Join(w.Home, "bundles", "no-shell.yml"),
		"- {id: tool-bash, disabled: !!js process.platform !== 'win32'}\n- {id: tool-fs, disabled: !!js process.platform === 'win32'}\n")
	assert.Equal(t, "done\n", configOutput(t, w.Run("--profile", "review", "go")))
	assert.NotContains(t, w.Model.Requests()[0].ToolNames(), "bash")
	assert.Contains(t, w.Model.Requests()[0].ToolNames(), "read")

	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "[]\n- id: tools\n")
	assertConfigRefused(t, w.Run("--profile", "review", "--dump-config"), "cordis.patch.yml:1: ", "remove this []")
	assert.Contains(t, configOutput(t, w.Run("--profile", "review", "--dump-default-config")), "# == base, patched by no-shell\n- id: tool-bash\n")
}

func TestDotEnvRules(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"),
		"- id: system-prompt\n  merge:\n    persona: !!js \"['seen', process.env.A, process.env.B, process.env.C, process.env.D ?? 'unset'].join('/')\"\n")
	dshtest.WriteFile(t, filepath.Join(w.Home, ".env"), "A=home\nB=home\nC=home\n")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, ".env"), "D=parent\n")
	w.Cwd, w.Env = filepath.Join(w.Cwd, "project"), append(w.Env, "A=shell")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, ".env"), "\ufeff# mine\r\nA=project\r\n\r\nexport B=\"project\"\r\n")
	configOutput(t, w.Headless("go"))
	assert.Contains(t, w.Model.Requests()[0].Texts("system")[0], "seen/shell/project/home/unset")

	for _, name := range []string{"DEEPSEEK_BASE_URL", "dsh_permission_mode", "PATH", "LD_PRELOAD", "https_proxy", "GIT_SSH_COMMAND"} {
		dshtest.WriteFile(t, filepath.Join(w.Cwd, ".env"), name+"=x\n")
		configOutput(t, w.Headless("go"))
	}
	dshtest.WriteFile(t, filepath.Join(w.Cwd, ".env"), "A=\"open\nKEY=hunter2\n")
	p := w.Headless("go")
	configOutput(t, p)
	assert.Contains(t, p.Errors(), ".env:1: lines such as this one are ignored")
	assert.NotContains(t, p.Errors(), "hunter2")
}

func TestSignalsSetTheExitCode(t *testing.T) {
	for signal, codes := range map[syscall.Signal][2]int{syscall.SIGINT: {130, 130}, syscall.SIGTERM: {143, 0}} {
		w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Reply{Text: "half", Hang: true}))
		dshtest.WriteFile(t, filepath.Join(w.Home, "profiles", "idle", "profile.yml"), "bundles: [base]")
		task, idle := w.Start("--profile", "headless", "go"), w.Start("--profile", "idle")
		dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) > 0 && strings.Contains(idle.Errors(), "is running") }, "both run")
		require.NoError(t, task.Process.Signal(signal))
		require.NoError(t, idle.Process.Signal(signal))
		assert.Equal(t, codes, [2]int{task.Exit(), idle.Exit()}, signal)
	}
}

func TestConfigCheckNamesEveryErrorAndStartsNothing(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	assert.Contains(t, configOutput(t, w.Run("config", "check")), "No errors")
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), `- id: bash-sandbox
  merge:
    timeoutMs: soon
- insert:
    - {id: picker, name: no-such-plugin}
- {id: tool-todo, disabled: !!js nope()}
- {id: tool-workflow, grants: [everything]}
- {id: nobody, disabled: true}
`)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "a.yml"), "- insert: [{id: picker, name: tools}]\n")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "b.yml"), "- id: tools\n\tdisabled: true\n")
	dshtest.WriteFile(t, filepath.Join(w.Home, "plugins", "future.wasm"), wasmtest.Guest{Manifest: `{"abi":99}`}.Bytes())
	assertConfigRefused(t, w.Run("config", "check", "--patch", "a.yml", "--patch", "b.yml"),
		"patch.yml:3: config of row bash-sandbox: timeoutMs", "patch.yml:5: row picker names", "patch.yml:6: the !!js expression failed",
		"patch.yml:7: row tool-workflow: there is no grant", "patch.yml:8] skipped", `a.yml:1: the id "picker" is already used at `,
		"b.yml:2: not valid YAML", "future.wasm: it was built for ABI 99")
	entries, err := os.ReadDir(w.Home)
	require.NoError(t, err)
	assert.Len(t, entries, 3, "only the cache, the patch and the plugins")
}

func TestConfigEditsReachARunningDsh(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	file := filepath.Join(w.Home, "cordis.patch.yml")
	saved := func() string {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		return string(data)
	}
	dshtest.WriteFile(t, file, "# Mine.\n[]\n")
	dshtest.WriteFile(t, filepath.Join(w.Home, "profiles", "idle", "profile.yml"), "bundles: [base]")
	idle := w.Start("--profile", "idle")
	dshtest.Eventually(t, func() bool { return strings.Contains(idle.Errors(), "is running") }, "it runs")
	for _, step := range [][2]string{{"disable", "stopped"}, {"enable", "started"}} {
		configOutput(t, w.Run("config", step[0], "tool-todo"))
		dshtest.Eventually(t, func() bool { return strings.Contains(idle.Errors(), step[1]+" tool-todo") }, step[1])
	}
	const enabled = "# Mine.\n- id: tool-todo\n  disabled: false\n"
	assertConfigRefused(t, w.Run("config", "set", "bash-sandbox", "timeoutMs=soon"), "left as it was", "timeoutMs must be")
	assertConfigRefused(t, w.Run("config", "set", "bash-sandbox", "timeout=1"), "timeoutMs")
	assertConfigRefused(t, w.Run("config", "set", "bash-sandbox", "timeoutMs"), "KEY=VALUE")
	assertConfigRefused(t, w.Run("config", "disable", "nobody"), `no row "nobody"`)
	assert.Equal(t, enabled, saved())

	configOutput(t, w.Run("config", "set", "system-prompt", "persona={{model}}: be brief # always"))
	configOutput(t, w.Headless("go"))
	assert.Contains(t, w.Model.Requests()[0].Texts("system")[0], "deepseek-flash: be brief # always")
	inProfile := []string{"config", "set", "system-prompt", "persona=!!js 1 ? 'mine' : 'no'", "--profile", "headless"}
	assertConfigRefused(t, w.Run(inProfile...), "persona is also set in "+file)
	configOutput(t, w.Run("config", "unset", "system-prompt", "persona"))
	assert.Contains(t, configOutput(t, w.Run(inProfile...)), filepath.Join("profiles", "headless"))
	assert.Equal(t, enabled, saved())
	assert.Contains(t, configOutput(t, w.Headless("--dump-config")), "persona: !!js")

	dshtest.WriteFile(t, file, "- {id: tool-todo, config: {a: 1}}\n- {id: bash-sandbox, config: {timeoutMs: soon}}\n")
	configOutput(t, w.Run("config", "disable", "tool-todo"))
	configOutput(t, w.Run("config", "set", "bash-sandbox", "timeoutMs=5000"))
	configOutput(t, w.Run("config", "check"))
}

func TestConfigEditsAreRehearsed(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	w.SkipAudit() // The store moves.
	settings := filepath.Join(w.Home, "settings.yaml")
	dshtest.WriteFile(t, settings, "llm-deepseek: {maxTokens: 500}\n")
	for want, args := range map[string][]string{
		"would be left waiting for":            {"disable", "tools"},
		"maxTokens is also set in " + settings: {"set", "llm-deepseek", "maxTokens=9"},
		"not a directory":                      {"set", "session-persistence-sqlite", "path=" + settings + "/sessions.db"},
	} {
		assertConfigRefused(t, w.Run(append([]string{"config"}, args...)...), want)
	}
	assert.NoFileExists(t, filepath.Join(w.Home, "cordis.patch.yml"))
	configOutput(t, w.Run("config", "set", "session-persistence-sqlite", "path="+filepath.Join(w.Home, "other.db")))
	assert.Equal(t, "done\n", configOutput(t, w.Headless("go")))

	enable := []string{"config", "enable", "session-persistence-jsonl"}
	assertConfigRefused(t, w.Run(enable...), "already provided")
	configOutput(t, w.Run(append(enable, "--instead-of", "session-persistence-sqlite")...))
	assert.Equal(t, "done\n", configOutput(t, w.Headless("go")))
	assert.DirExists(t, filepath.Join(w.Home, "session-store", "jsonl"))
}

func TestTheIgnoredKeysOfTheReferenceLoad(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	const models = "models: [{id: deepseek-flash, name: Flash, description: Quick}]"
	const providers = "providers: {vllm: {" + models + "}}"
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), `
- {id: fs-sandbox, merge: {cwd: /nowhere}}
- {id: skill, config: {collectCacheMaxEntries: 9}}
- {id: skill-filesystem, merge: {watch: true, watchPollIntervalMs: 5}}
- {id: tool-fs, merge: {readStreamMinSize: 1}}
- {id: tool-fs-search, merge: {sampleOverCapGlobResults: false, graceMs: 1, stderrMaxBytes: 1, searchMetaMaxBytes: 1}}
- {id: llm-deepseek, merge: {`+models+`}}
- {id: llm-openai, merge: {`+providers+`}}
`)
	settings := "llm-deepseek: {" + models + "}\nllm-openai: {" + providers + "}"
	dshtest.WriteFile(t, filepath.Join(w.Home, "settings.yaml"), settings)
	p := w.Headless("go")
	assert.Equal(t, "done\n", configOutput(t, p))
	assert.Empty(t, p.Errors())
	assertConfigRefused(t, w.Run("config", "set", "tool-fs", "graceMs=1"), "graceMs")
}
