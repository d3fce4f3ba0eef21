// Package shelltool gives models the bash tool.
package shelltool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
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
	description = "Run a command with `bash -c`, and get its stdout, its stderr and, if it failed, its exit code. " +
		"Each call is a new shell: no cd or variable carries over. " +
		"It has no stdin, so avoid prompts and editors. " +
		"Long output is cut in the middle and saved whole to a file."
	timeoutDescription    = " A command is killed after %d ms, unless timeoutMs gives it up to %d."
	backgroundDescription = " Start servers and long work with run_in_background, not with &."
	sandboxDescription    = " A sandbox denial is policy: do not work around it. If the task needs that access, " +
		"repeat the call once with sandbox_permissions and a justification, which asks the user. A refusal is final."
	guidance = "Use bash for builds, tests and git. A result that ends in [exit code: N], [timed out ...] or " +
		"[killed by signal: ...] is a failure: find the cause before you go on."
)

// Command is the arguments that every deployment offers.
type Command struct {
	Script      string   `json:"command"`
	Description string   `json:"description,omitzero" doc:"An optional label for the user."`
	TimeoutMs   *float64 `json:"timeoutMs,omitzero"`
	Workdir     string   `json:"workdir,omitzero" doc:"By default the working directory."`
}

// Background is the argument that starts a job.
type Background struct {
	InBackground bool `json:"run_in_background,omitzero" doc:"Return a job id at once. A job has no timeout."`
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
		`"spillPath":{"type":"string"},"base64":{"type":"string"}},"required":["text","truncated"]}`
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
			prompt.Key.Use(c).Section(c, prompt.Section{Name: "tool:bash", Order: 105, Tool: "bash", Text: guidance}),
		)
	}, tools.Key, prompt.Key, shell.Key, shell.EnvKey, launch.Key)
}

// describe offers only the arguments that can be honoured. Any other is refused, since a command
// that ran without its misspelt directory or timeout could do harm.
func (b *bash) describe() tools.Tool {
	tool := tools.Tool{Name: "bash", Description: description, Output: []byte(valueSchema)}
	tool.Display = wire.Shows(wire.CommandTool, "command")
	if limited, ok := b.shell.(shell.Limited); ok {
		usual, longest := limited.Timeouts()
		tool.Description += fmt.Sprintf(timeoutDescription, usual.Milliseconds(), longest.Milliseconds())
	}
	switch {
	case b.EnableRunInBackground && b.shell.Confines():
		tool.Description += backgroundDescription + sandboxDescription
		tool.Parameters = abi.SchemaOf[arguments]()
	case b.EnableRunInBackground:
		tool.Description += backgroundDescription
		tool.Parameters = abi.SchemaOf[struct {
			Command
			Background
		}]()
	case b.shell.Confines():
		tool.Description += sandboxDescription
		tool.Parameters = abi.SchemaOf[struct {
			Command
			sandbox.Escalation
		}]()
	default:
		tool.Parameters = abi.SchemaOf[Command]()
	}
	return tool
}

func (b *bash) check(args arguments) error {
	switch {
	case strings.TrimSpace(args.Script) == "":
		return tools.InvalidArgs.Errorf("invalid command: it must not be blank")
	case args.TimeoutMs != nil && *args.TimeoutMs <= 0:
		return tools.InvalidArgs.Errorf("invalid timeoutMs: it must be positive, not %v", *args.TimeoutMs)
	}
	return nil
}

func (b *bash) run(ctx context.Context, call *tools.Call, args arguments) (_ value, err error) {
	if err := b.check(args); err != nil {
		return value{}, err
	}
	w, err := world.Require(b.c, call.Agent)
	if err != nil {
		return value{}, err
	}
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
		action := approval.Action{Command: args.Script}
		if args.Permissions != "" {
			action.Path = realDir(ctx, w, request.Dir)
		}
		if action.Path != "" && args.Workdir != "" {
			request.Dir = action.Path // It runs where it was approved, though a link may change meanwhile.
		}
		if request.Policy, err = args.Resolve(ctx, b.c, call, sandbox.Deferred(w.Policies), action); err != nil {
			return value{}, err
		}
	}
	if args.InBackground {
		job, err := b.startJob(call, request)
		return value{Kind: "background", JobID: job.ID}, err
	}
	if watcher, ok := shell.WatcherKey.Get(b.c); ok && call.Agent != nil {
		echo, ended := watcher.Watch(call.Agent.ID(), call.ID)
		defer ended()
		request.Echo = echo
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

// realDir follows the links in a command's directory. It returns "" if it cannot.
func realDir(ctx context.Context, w world.World, dir string) string {
	if w.Files == nil || !filepath.IsAbs(dir) {
		return ""
	}
	target, err := w.Files.Resolve(ctx, "", dir)
	if err != nil {
		return ""
	}
	return target.Key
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

		FellShort: j.fellShort.Load,
	})
}
