// Package codemode is the run_code tool, with which a model calls its other tools
// from a program and reads only what that prints and returns.
package codemode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Failed is the code of a program that did not complete.
const Failed fault.Code = "CODE_RUN_FAILED"

const (
	description = "Run a program that calls your tools as `await tools.name(args)`; the system prompt declares them. " +
		"You get back only what it prints with console.log and what it returns."
	codeOnly = "The only tool that you can call directly is run_code. " +
		"Wherever you are told to use another tool, call it from a run_code program."
)

type config struct {
	ComputeMs      int64 `json:"computeMs,omitzero" min:"1" doc:"How long a program may compute, in ms, not counting its waits for tools."`
	MaxWallMs      int64 `json:"maxWallMs,omitzero" min:"1" doc:"How long a program may take, in ms, waits included."`
	MaxOutputBytes int   `json:"maxOutputBytes,omitzero" min:"1" doc:"The bytes of its log and result together."`
	MaxMemoryMb    int   `json:"maxMemoryMb,omitzero" min:"1" doc:"The memory of one program, in MiB."`
}

type arguments struct {
	Code        string `json:"code" doc:"The body of an async function, in JavaScript or TypeScript."`
	Description string `json:"description" doc:"What the program does, in a few words, for the user."`
}

type output struct {
	Logs   []string        `json:"logs"`
	Result json.RawMessage `json:"result,omitzero"`

	abandoned int
}

type runner struct {
	config
	tools *tools.Service
	pool  *script.Pool
}

// Plugin serves the agents whose [tools.Mode] is code or both. The program must
// call [script.ServeIfWorker].
func Plugin() plugin.Definition {
	defaults := config{ComputeMs: 60_000, MaxWallMs: 600_000, MaxOutputBytes: 64 << 20, MaxMemoryMb: 512}
	return plugin.Define("code-runtime-worker-thread", defaults, func(c *cordis.Context, config config) error {
		r := &runner{config, tools.Key.Use(c), script.NewPool(config.MaxMemoryMb)}
		tool := tools.Tool{Description: description, Display: wire.Shows(wire.ScriptTool, "description")}
		prompts, declared := prompt.Key.Use(c), new(declarations)
		return errors.Join(
			c.Defer("script workers", func() error { r.pool.Close(); return nil }),
			// It is not ReadOnly, so the log is synced before any of a program's calls.
			r.tools.RegisterRunCode(c, tools.Define(tool, r.run, render)),
			prompts.Section(c, prompt.Section{Name: "tools:code-only", Order: 99, Compute: func(a *agent.Agent) string {
				if r.tools.Config(a).Mode != tools.Code {
					return ""
				}
				return codeOnly
			}}),
			prompts.Section(c, prompt.Section{Name: "tools:sdk", Order: 150, Compute: func(a *agent.Agent) string {
				if r.tools.Config(a).Mode == tools.Native {
					return ""
				}
				return declared.of(r.callable(a))
			}}),
		)
	}, tools.Key, prompt.Key)
}

func (r *runner) callable(a *agent.Agent) (callable []*tools.Tool) {
	for _, tool := range r.tools.Usable(a) {
		if tool.Name != tools.RunCode {
			callable = append(callable, tool)
		}
	}
	return callable
}

func (r *runner) run(ctx context.Context, call *tools.Call, args arguments) (output, error) {
	if strings.TrimSpace(args.Description) == "" {
		const blank = "invalid arguments for %s: description must not be empty"
		return output{}, tools.InvalidArgs.Errorf(blank, tools.RunCode)
	}
	out, err := r.execute(ctx, call, args.Code)
	if err == nil {
		return out, nil
	}
	message := fmt.Sprintf("code run failed (%s): %v", kindOf(err), err)
	if len(out.Logs) > 0 {
		message += "\nIts output so far:\n" + strings.Join(out.Logs, "\n")
	}
	return output{}, Failed.Errorf("%s", message)
}

func kindOf(err error) string {
	switch fault.CodeOf(err) {
	case script.Syntax, script.Thrown, script.Stuck:
		return "exception"
	case script.Timeout:
		return "timeout"
	case script.Memory, script.Crashed, script.NoWorker:
		return "worker-exit"
	case script.NotJSON:
		return "invalid-output"
	case script.OutputLimit:
		return "output-limit"
	case flooded:
		return "call-limit"
	}
	return "abort"
}

func render(_ arguments, out output) string {
	lines := out.Logs
	if plain, err := jsonx.Decode[*string](out.Result); err == nil && plain != nil {
		lines = append(lines, *plain)
	} else if out.Result != nil {
		lines = append(lines, string(out.Result))
	}
	if out.abandoned > 0 {
		const note = "(The program ended with %d of its calls unfinished, and they were cancelled. Await every call.)"
		lines = append(lines, fmt.Sprintf(note, out.abandoned))
	}
	if text := strings.Join(lines, "\n"); text != "" {
		return text
	}
	return "(The program printed and returned nothing.)"
}
