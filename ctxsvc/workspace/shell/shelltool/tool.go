// Package shelltool gives models the bash tool.
package shelltool

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	description = "Run a command with `bash -c` and return its stdout, its stderr and, if it failed, its exit code. " +
		"Each call gets a new shell: no directory change, variable or function carries over, " +
		"so pass `workdir` and join dependent steps with &&. " +
		"There is no terminal and stdin is empty, so use flags that avoid prompts and editors. " +
		"Of long output you get the beginning and the end, with the path of a file that holds all of it."
	backgroundDescription = " Start servers, " +
		"watchers and anything else that may outlast the timeout with `run_in_background`, not with &: " +
		"you get a job id at once, and a message when the job ends."
	sandboxDescription = " Commands run in a file sandbox. " +
		"`[sandbox: file access denied under <mode> mode]` is a decision of policy and not a fault in the command: " +
		"do not look for another way to the same file. If the task needs that access, " +
		"repeat the same command once with `sandbox_permissions` and a `justification`, " +
		"which asks the user. Never escalate before a denial or when approvals are off, and take a refusal as final."
	guidance = "Use bash for builds, tests, git and other programs. To read, search or change files, " +
		"prefer the tools made for that when you have them. " +
		"Check how each bash result ends: `[exit code: N]`, `[timed out ...]` or `[killed by signal: ...]` " +
		"means that the command did not succeed, " +
		"so find the cause before you go on or report success."
)

// Command is the arguments that every deployment offers.
type Command struct {
	Script      string   `json:"command" doc:"The command line or script to run."`
	Description string   `json:"description" doc:"What the command does, in 5 to 10 plain words, for the user. Example: Run the parser's unit tests"`
	TimeoutMs   *float64 `json:"timeoutMs,omitzero" doc:"Milliseconds after which the command is killed. Raise it for slow builds and tests. It is capped, and does not apply in the background."`
	Workdir     string   `json:"workdir,omitzero" doc:"The directory to run in, absolute or relative to the workspace, which is the default."`
}

// Background is the argument that starts a job.
type Background struct {
	InBackground bool `json:"run_in_background,omitzero" doc:"Return a job id at once. Read the output with job_output, and stop the job with job_kill."`
}

type arguments struct {
	Command
	Background
	sandbox.Escalation
}

type value struct {
	Kind  string `json:"kind"`
	JobID string `json:"jobId,omitzero"`
	*shell.Result
}

const (
	streamSchema = `{"type":"object","properties":{"text":{"type":"string"},"truncated":{"type":"boolean"},` +
		`"spillPath":{"type":"string"}},"required":["text","truncated"]}`
	valueSchema = `{"oneOf":[
{"type":"object","properties":{"kind":{"type":"string","const":"background"},"jobId":{"type":"string"}},` +
		`"required":["kind","jobId"]},
{"type":"object","properties":{"kind":{"type":"string","const":"foreground"},
"exitCode":{"oneOf":[{"type":"integer"},{"type":"null"}]},"signal":{"oneOf":[{"type":"string"},{"type":"null"}]},
"timedOut":{"type":"boolean"},"aborted":{"type":"boolean"},"lingered":{"type":"boolean"},"timeoutMs":{"type":"integer"},
"stdout":` + streamSchema + `,"stderr":` + streamSchema + `,
"sandbox":{"type":"object","properties":{"mode":{"type":"string"},"denied":{"type":"boolean"},` +
		`"enforcement":{"type":"string"},
"undone":{"type":"array","items":{"type":"string"}}},"required":["mode","denied"]}},
"required":["kind","exitCode","signal","timedOut","aborted","timeoutMs","stdout","stderr"]}]}`
)

type config struct {
	EnableRunInBackground bool `json:"enableRunInBackground,omitzero" doc:"whether a model can make a command a background job"`
}

type bash struct {
	config
	c     *cordis.Context
	shell shell.Service
	env   *shell.Env
}

// Plugin registers the bash tool.
func Plugin() plugin.Definition {
	defaults := config{EnableRunInBackground: true}
	return plugin.Define("tool-bash", defaults, func(c *cordis.Context, config config) error {
		b := &bash{config, c, shell.Key.Use(c), shell.EnvKey.Use(c)}
		return errors.Join(
			tools.Key.Use(c).Register(c, tools.Define(b.describe(), b.run, render)),
			prompt.Key.Use(c).Section(c, prompt.Section{Name: "tool:bash", Order: 105, Text: guidance}),
		)
	}, tools.Key, prompt.Key, shell.Key, shell.EnvKey, launch.Key)
}

// describe offers only the arguments that can be honoured.
func (b *bash) describe() tools.Tool {
	tool := tools.Tool{Name: "bash", Description: description, Output: []byte(valueSchema)}
	tool.Display = wire.Shows(wire.CommandTool, "command")
	switch {
	case b.EnableRunInBackground && b.shell.Confines():
		tool.Description += backgroundDescription + sandboxDescription
	case b.EnableRunInBackground:
		tool.Description += backgroundDescription
		tool.Parameters = abi.ArgumentsOf[struct {
			Command
			Background
		}]()
	case b.shell.Confines():
		tool.Description += sandboxDescription
		tool.Parameters = abi.ArgumentsOf[struct {
			Command
			sandbox.Escalation
		}]()
	default:
		tool.Parameters = abi.ArgumentsOf[Command]()
	}
	return tool
}

func (b *bash) check(args arguments) error {
	switch {
	case strings.TrimSpace(args.Script) == "":
		return tools.InvalidArgs.Errorf("invalid command: it must not be blank")
	case strings.TrimSpace(args.Description) == "":
		return tools.InvalidArgs.Errorf("invalid description: it must not be blank")
	case args.TimeoutMs != nil && *args.TimeoutMs <= 0:
		return tools.InvalidArgs.Errorf("invalid timeoutMs: it must be positive, not %v", *args.TimeoutMs)
	case args.InBackground && !b.EnableRunInBackground:
		return tools.InvalidArgs.Errorf("run_in_background is turned off here: run the command in the foreground")
	}
	return nil
}

func (b *bash) run(ctx context.Context, call *tools.Call, args arguments) (_ value, err error) {
	if err := b.check(args); err != nil {
		return value{}, err
	}
	w := world.Of(b.c, call.Agent)
	request := shell.Request{Command: args.Script, Env: b.env.For(call.Agent), MaxOutputBytes: b.outputLimit(call)}
	if request.Dir, err = workdir(w, call, args.Workdir); err != nil {
		return value{}, err
	}
	if args.TimeoutMs != nil {
		request.Timeout = time.Duration(min(math.Ceil(*args.TimeoutMs), math.MaxInt32)) * time.Millisecond
	}
	if b.shell.Confines() {
		if w.Policies == nil {
			return value{}, sandbox.Unavailable.Errorf("the command was not run, because there is no sandbox policy")
		}
		if request.Policy, err = args.Resolve(ctx, b.c, call, w.Policies); err != nil {
			return value{}, err
		}
	}
	if args.InBackground {
		job, err := b.startJob(call, request)
		return value{Kind: "background", JobID: job.ID}, err
	}
	result, err := b.shell.Run(ctx, request)
	if err == nil && result.Aborted {
		err = tools.Aborted.Errorf("the command was cancelled while it ran, and may have taken effect")
	}
	return value{Kind: "foreground", Result: &result}, err
}

func workdir(w world.World, call *tools.Call, dir string) (string, error) {
	dir, err := fs.ExpandHome(w.UserHome, dir)
	if err != nil || call.Agent == nil || call.Agent.Cwd() == "" || filepath.IsAbs(dir) {
		return dir, err
	}
	// Cleaning would take .. before links.
	return strings.TrimSuffix(call.Agent.Cwd()+"/"+dir, "/"), nil
}

// outputLimit leaves room for the notes that follow the output. A program's result is never cut again.
func (b *bash) outputLimit(call *tools.Call) int {
	const noteBytes = 1500
	limit, ok := spill.LimitKey.Get(b.c)
	if !ok || call.Parent != nil {
		return 0
	}
	return max(limit-noteBytes, limit/2)
}

func (b *bash) startJob(call *tools.Call, request shell.Request) (jobs.Job, error) {
	service, ok := jobs.Key.Get(b.c)
	if !ok {
		return jobs.Job{}, jobs.NoController.Errorf("background jobs are not available here: " +
			"run the command in the foreground")
	}
	j := &job{shell: b.shell, request: request}
	return service.Start(jobs.Spec{
		Kind:   "bash",
		Label:  request.Command,
		Owner:  call.Agent,
		Begin:  j.begin,
		Run:    j.run,
		Stream: j.stream,
		Peek:   j.latest.String,
	})
}
