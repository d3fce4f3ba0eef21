package main

import (
	"github.com/dsh-go/dsh/apps/acp"
	"github.com/dsh-go/dsh/apps/headless"
	"github.com/dsh-go/dsh/apps/sdk"
	"github.com/dsh-go/dsh/apps/web"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/agent/defaultmodel"
	"github.com/dsh-go/dsh/ctxsvc/agent/loop"
	"github.com/dsh-go/dsh/ctxsvc/approval"
	"github.com/dsh-go/dsh/ctxsvc/commands"
	"github.com/dsh-go/dsh/ctxsvc/compaction"
	"github.com/dsh-go/dsh/ctxsvc/compaction/meter"
	"github.com/dsh-go/dsh/ctxsvc/credentials"
	fslocal "github.com/dsh-go/dsh/ctxsvc/fs/local"
	"github.com/dsh-go/dsh/ctxsvc/fs/observe"
	"github.com/dsh-go/dsh/ctxsvc/fs/search"
	fstool "github.com/dsh-go/dsh/ctxsvc/fs/tool"
	"github.com/dsh-go/dsh/ctxsvc/goal"
	goalcommand "github.com/dsh-go/dsh/ctxsvc/goal/command"
	goaltool "github.com/dsh-go/dsh/ctxsvc/goal/tool"
	"github.com/dsh-go/dsh/ctxsvc/instructions"
	jobslocal "github.com/dsh-go/dsh/ctxsvc/jobs/local"
	jobstool "github.com/dsh-go/dsh/ctxsvc/jobs/tool"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/llm/deepseek"
	"github.com/dsh-go/dsh/ctxsvc/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/llm/retry"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/plan"
	"github.com/dsh-go/dsh/ctxsvc/presets"
	"github.com/dsh-go/dsh/ctxsvc/prompt"
	"github.com/dsh-go/dsh/ctxsvc/questions"
	questionstool "github.com/dsh-go/dsh/ctxsvc/questions/tool"
	sandboxlocal "github.com/dsh-go/dsh/ctxsvc/sandbox/local"
	sandboxpolicy "github.com/dsh-go/dsh/ctxsvc/sandbox/policy"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/checkpoint"
	"github.com/dsh-go/dsh/ctxsvc/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/session/sqlite"
	"github.com/dsh-go/dsh/ctxsvc/settings"
	"github.com/dsh-go/dsh/ctxsvc/shell"
	"github.com/dsh-go/dsh/ctxsvc/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/shell/caches"
	shelltool "github.com/dsh-go/dsh/ctxsvc/shell/tool"
	"github.com/dsh-go/dsh/ctxsvc/skills"
	skillslocal "github.com/dsh-go/dsh/ctxsvc/skills/local"
	skillstool "github.com/dsh-go/dsh/ctxsvc/skills/tool"
	spilllocal "github.com/dsh-go/dsh/ctxsvc/spill/local"
	spillpolicy "github.com/dsh-go/dsh/ctxsvc/spill/policy"
	"github.com/dsh-go/dsh/ctxsvc/subagent"
	subagentacp "github.com/dsh-go/dsh/ctxsvc/subagent/acp"
	"github.com/dsh-go/dsh/ctxsvc/subagent/inprocess"
	subagenttool "github.com/dsh-go/dsh/ctxsvc/subagent/tool"
	subprocesslocal "github.com/dsh-go/dsh/ctxsvc/subprocess/local"
	"github.com/dsh-go/dsh/ctxsvc/title"
	"github.com/dsh-go/dsh/ctxsvc/todo"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/ctxsvc/tools/codemode"
	"github.com/dsh-go/dsh/ctxsvc/tools/repeat"
	"github.com/dsh-go/dsh/ctxsvc/workflow/engine"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// nativePlugins is every native plugin that a row can name.
func nativePlugins() []plugin.Definition {
	return []plugin.Definition{
		settings.Plugin(), credentials.Plugin(),
		llm.Plugin(), deepseek.Plugin(), openai.Plugin(), retry.Plugin(), defaultmodel.Plugin(), defaultmodel.CommandPlugin(),
		session.Plugin(), sqlite.Plugin(), jsonl.Plugin(), checkpoint.Plugin(), title.Plugin(), title.ModelPlugin(),
		meter.Plugin(), compaction.Plugin(), compaction.PrunerPlugin(), compaction.CommandPlugin(),
		agent.Plugin(), loop.Plugin(), prompt.Plugin(), instructions.Plugin(), commands.Plugin(),
		tools.Plugin(), tools.TimeoutPlugin(), spilllocal.Plugin(), spillpolicy.Plugin(), repeat.Plugin(), approval.Plugin(), presets.Plugin(),
		sandboxpolicy.Plugin(), sandboxlocal.Plugin(), subprocesslocal.Plugin(),
		caches.Plugin(),
		shell.EnvPlugin(), bash.SandboxPlugin(), bash.LocalPlugin(), shelltool.Plugin(), jobslocal.Plugin(), jobstool.Plugin(),
		fslocal.Plugin(), observe.Plugin(), fstool.Plugin(), fstool.EditorPlugin(), search.Plugin(),
		questions.Plugin(), questionstool.Plugin(), plan.Plugin(), todo.Plugin(), skills.Plugin(), skillslocal.Plugin(), skillstool.Plugin(),
		subagent.Plugin(), inprocess.SpawnPlugin(), inprocess.ForkPlugin(), subagentacp.Plugin(),
		subagenttool.DelegatePlugin(), subagenttool.ControlPlugin(), subagenttool.ListPlugin(), subagenttool.ReportPlugin(),
		engine.Plugin(), goal.Plugin(), goaltool.Plugin(), goalcommand.Plugin(),
		codemode.Plugin(), mcp.Plugin(),
		headless.Plugin(), web.Plugin(), acp.Plugin(), sdk.Plugin(),
	}
}
