package launcher

import (
	"github.com/dsh-go/dsh/apps/acp"
	"github.com/dsh-go/dsh/apps/chat"
	"github.com/dsh-go/dsh/apps/chat/history"
	"github.com/dsh-go/dsh/apps/daemon"
	"github.com/dsh-go/dsh/apps/headless"
	"github.com/dsh-go/dsh/apps/sdk"
	webapp "github.com/dsh-go/dsh/apps/web"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/defaultmodel"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/loop"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/deepseek"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/openai"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/retry"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt/coding"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/checkpoint"
	"github.com/dsh-go/dsh/ctxsvc/core/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/core/tools/codemode"
	"github.com/dsh-go/dsh/ctxsvc/core/tools/repeat"
	"github.com/dsh-go/dsh/ctxsvc/host/compat"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal/goalcommand"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal/goaltool"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/inprocess"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagentacp"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/engine"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/ralphcommand"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/mcp/mcpjson"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/person/plan"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/person/questions/questionstool"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/person/todo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/environment"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/imagetool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/observe"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/search"
	"github.com/dsh-go/dsh/ctxsvc/workspace/hooks"
	"github.com/dsh-go/dsh/ctxsvc/workspace/instructions"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/lsp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote"
	"github.com/dsh-go/dsh/ctxsvc/workspace/rules"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/caches"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot/undo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spilllocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spillpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/terminal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/anthropicsearch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/webfetch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/websearch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree/worktreelocal"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Standard returns the native plugins of dsh.
func Standard() []plugin.Definition {
	return []plugin.Definition{
		settings.Plugin(), credentials.Plugin(),
		llm.Plugin(), deepseek.Plugin(), openai.Plugin(),
		retry.Plugin(), defaultmodel.Plugin(), defaultmodel.CommandPlugin(),
		session.Plugin(), sqlite.Plugin(), jsonl.Plugin(), checkpoint.Plugin(), title.Plugin(), title.ModelPlugin(),
		cost.Plugin(),
		meter.Plugin(), compaction.Plugin(), compaction.PrunerPlugin(), compaction.CommandPlugin(),
		agent.Plugin(), loop.Plugin(), prompt.Plugin(), instructions.Plugin(), commands.Plugin(),
		coding.Plugin(), environment.Plugin(),
		tools.Plugin(), tools.TimeoutPlugin(), spilllocal.Plugin(), spillpolicy.Plugin(),
		repeat.Plugin(), approval.Plugin(), presets.Plugin(), rules.Plugin(),
		sandboxpolicy.Plugin(), sandboxlocal.Plugin(), subprocesslocal.Plugin(),
		caches.Plugin(),
		shell.EnvPlugin(), bash.SandboxPlugin(), bash.LocalPlugin(),
		shelltool.Plugin(), jobslocal.Plugin(), jobstool.Plugin(),
		terminal.Plugin(), lsp.Plugin(),
		fslocal.Plugin(), observe.Plugin(), fstool.Plugin(), fstool.EditorPlugin(), search.Plugin(),
		undo.Plugin(),
		worktreelocal.Plugin(),
		remote.Plugin(onEveryMachine),
		imagetool.Plugin(), web.Plugin(), webfetch.Plugin(), websearch.Plugin(), anthropicsearch.Plugin(),
		questions.Plugin(), questionstool.Plugin(), plan.Plugin(), todo.Plugin(),
		slots.Plugin(),
		project.Plugin(), hooks.Plugin(), mcpjson.Plugin(),
		skills.Plugin(), skillslocal.Plugin(), skillstool.Plugin(),
		subagent.Plugin(), inprocess.SpawnPlugin(), inprocess.ForkPlugin(), subagentacp.Plugin(),
		subagenttool.DelegatePlugin(), subagenttool.ControlPlugin(),
		subagenttool.ListPlugin(), subagenttool.ReportPlugin(),
		engine.Plugin(), goal.Plugin(), goaltool.Plugin(), goalcommand.Plugin(), ralphcommand.Plugin(),
		codemode.Plugin(), mcp.Plugin(),
		daemon.Plugin(),
		chat.Plugin(), history.Plugin(), headless.Plugin(), webapp.Plugin(), acp.Plugin(), sdk.Plugin(),
	}
}

// onEveryMachine returns the plugins that make up a world. The far end of --remote runs those
// that have a row here, with the same config.
func onEveryMachine() []plugin.Definition {
	return compat.Accept([]plugin.Definition{
		sandboxpolicy.Plugin(), sandboxlocal.Plugin(), subprocesslocal.Plugin(), caches.Plugin(),
		bash.SandboxPlugin(), bash.LocalPlugin(), spilllocal.Plugin(), undo.Plugin(),
		fslocal.Plugin(), fstool.Plugin(), search.Plugin(), worktreelocal.Plugin(), lsp.Plugin(),
	})
}
