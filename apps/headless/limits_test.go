package headless_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestLimitsEndATaskThatWouldGoOn(t *testing.T) {
	for code, flag := range map[string]string{"MAX_STEPS": "--max-steps=3", "TOKEN_BUDGET": "--budget=25000"} {
		w := dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply {
			reply := modeltest.Use("glob", map[string]any{"pattern": "*"})
			reply.PromptTokens = 10_000
			return reply
		})
		run := w.Headless(flag, "go")
		assert.Equal(t, 1, run.Exit())
		assert.Regexp(t, code+`(?s).*--continue`, run.Errors())
		assert.Len(t, w.Model.Requests(), 3)
		w.Headless(flag, "--continue", "go on").Exit()
		assert.Len(t, w.Model.Requests(), 6, "each run has the whole allowance")
	}
	w := dshtest.NewWorld(t, nil)
	assert.Zero(t, w.Headless("--max-steps=1", "--budget=1", "go").Exit())
	assert.Contains(t, w.Headless("--budget=0", "go").Errors(), "--budget must be at least 1")
}

func TestARefusedApprovalIsReported(t *testing.T) {
	call := modeltest.Use("bash", map[string]any{
		"command": "true", "description": "Nothing", "sandbox_permissions": "danger-full-access", "justification": "why\x1b",
	})
	run := dshtest.NewWorld(t, modeltest.Steps(call, modeltest.Say("done"))).Headless("go")
	assert.Zero(t, run.Exit())
	assert.Regexp(t, `^dsh: approval refused, so bash did not run: .*why`, run.Errors())
	assert.NotContains(t, run.Errors(), "\x1b")
}

func TestCostIncludesSubagentsAndIsLeftOutIfUnknown(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		reply := modeltest.Say("done")
		if r.Step() == 0 && r.Mentions("delegate it") {
			reply = modeltest.Use("subagent", map[string]any{"description": "A", "prompt": "look", "run_in_background": false})
		}
		reply.PromptTokens = 10_000
		return reply
	})
	const settings = "llm-deepseek: {models: [{id: deepseek-flash, price: {input: 100, output: 0}}]}"
	dshtest.WriteFile(t, filepath.Join(w.Home, "settings.yaml"), settings)
	require.Zero(t, w.Headless("--session-id=s", "delegate it").Exit())
	assert.Regexp(t, `Total: 30000 tokens in.*\$3.00\n.*subagents and searches: 10000 .*\$1.00`,
		w.Headless("--session-id=s", "/cost").Output())

	require.Zero(t, w.Headless("--session-id=s", "--model=unpriced", "more").Exit())
	assert.Regexp(t, `Total: 40000 tokens in.* out\n(?s).*unknown`, w.Headless("--session-id=s", "/cost").Output())
}

func TestAnotherVendorsModelIsNotSentToDeepSeek(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	for _, model := range []string{"cohere/command", "gpt-5"} {
		assert.Contains(t, w.Headless("--model", model, "go").Errors(), "write provider/model")
	}
	assert.Empty(t, w.Model.Requests())
}
