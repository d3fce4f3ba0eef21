// Package subagentacp runs any agent that speaks the Agent Client Protocol as a subagent,
// in a process of its own for each task.
package subagentacp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// The codes of a child that did not do its task.
const (
	Exited  fault.Code = "ACP_EXITED"
	Silent  fault.Code = "ACP_TIMEOUT"
	Flooded fault.Code = "ACP_OUTPUT_LIMIT"
	Failed  fault.Code = "ACP_ERROR"
)

type config struct {
	ProviderName      string            `json:"providerName,omitzero" doc:"what a tool-subagent row calls this provider"`
	Command           string            `json:"command" doc:"the program; no shell is involved"`
	Args              []string          `json:"args,omitzero" doc:"its arguments"`
	Env               map[string]string `json:"env,omitzero" doc:"added to dsh's environment, from which secrets are removed"`
	Cwd               string            `json:"cwd,omitzero" doc:"where the child works; by default where its parent does"`
	Sandbox           string            `json:"sandbox,omitzero" enum:"parent,none" doc:"parent holds the child to its parent's sandbox; none lets any agent that has the tool act outside it"`
	StateDirs         []string          `json:"stateDirs,omitzero" doc:"the agent's own directories, which it may write in the sandbox; each starts with / or ~/"`
	Permission        string            `json:"permission,omitzero" enum:"reject,allow" doc:"the answer to each of the child's requests for permission"`
	AuthMethod        string            `json:"authMethod,omitzero" doc:"the id of one of the agent's ways to log in, which it is asked to use before each task"`
	Mode              string            `json:"mode,omitzero" doc:"the id of one of the agent's modes, in which it does each task"`
	StartTimeoutMs    int               `json:"startTimeoutMs,omitzero" min:"1" doc:"how long the child may take to open a session, in ms"`
	IdleTimeoutMs     int               `json:"idleTimeoutMs,omitzero" min:"1" doc:"how long it may then send nothing, in ms"`
	MaxOutputBytes    int               `json:"maxOutputBytes,omitzero" min:"1" doc:"how many bytes it may send in all"`
	DisposeEOFGraceMs int               `json:"disposeEofGraceMs,omitzero" min:"0" doc:"the time between closing its input and SIGTERM, in ms"`
	DisposeGraceMs    int               `json:"disposeGraceMs,omitzero" min:"1" doc:"the time between SIGTERM and SIGKILL, in ms"`
}

func (c config) Validate() error {
	if c.Command == "" {
		return schema.Violations{{Path: schema.Path{"command"}, Problem: "is required"}}
	}
	for i, dir := range c.StateDirs {
		if !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "~/") {
			return schema.Violations{{Path: schema.Path{"stateDirs", i}, Problem: "must start with / or ~/"}}
		}
	}
	return nil
}

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// Plugin registers one provider.
func Plugin() plugin.Definition {
	defaults := config{
		ProviderName: "acp", Sandbox: "parent", Permission: "reject",
		StartTimeoutMs: 120_000, IdleTimeoutMs: 900_000, MaxOutputBytes: 256 << 20,
		DisposeEOFGraceMs: 6000, DisposeGraceMs: 3000,
	}
	return plugin.Define("subagent-acp", defaults, func(c *cordis.Context, config config) error {
		info := launch.Key.Use(c)
		if config.Cwd != "" && !filepath.IsAbs(config.Cwd) {
			config.Cwd = filepath.Join(info.Cwd, config.Cwd)
		}
		p := &provider{config, info, c}
		described := wire.SubagentProvider{Name: config.ProviderName}
		offered := subagent.Provider{SubagentProvider: described, Start: p.start}
		if config.Cwd == "" { // Otherwise it does not work in its parent's files.
			offered.Isolation = subagent.GivenTree
		}
		return subagent.Key.Use(c).Register(c, offered)
	}, subagent.Key, subprocess.Key, launch.Key)
}

type provider struct {
	config
	info *launch.Info
	c    *cordis.Context
}

func (p *provider) start(ctx context.Context, parent *agent.Agent, request subagent.Request) (*subagent.Run, error) {
	cwd := cmp.Or(p.Cwd, parent.Cwd())
	if request.Tree != nil {
		cwd = request.Tree.Dir
	}
	if cwd == "" {
		return nil, errors.New("the parent has no working directory: set cwd on the subagent-acp row")
	}
	child, err := p.spawn(ctx, parent, cwd, request.Tree)
	if err != nil {
		return nil, err
	}
	if err := child.open(cwd); err != nil {
		return nil, p.finish(child, err)
	}
	wait := sync.OnceValues(func() (subagent.Result, error) {
		reason, err := child.prompt(asTask(request.Prompt))
		result := conclude(reason, p.finish(child, err))
		result.Output = child.answer.String()
		return result, nil
	})
	go func() { _, _ = wait() }()
	return &subagent.Run{ID: uuid.NewString(), Wait: wait, Dispose: func() error {
		child.stop(nil)
		_, err := wait()
		return err
	}}, nil
}

// asTask keeps a model's words from being taken for a person's slash command.
func asTask(prompt string) string {
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") {
		return "Task: " + prompt
	}
	return prompt
}

// finish reaps the child and explains err. What the child wrote to stderr may hold
// secrets, so it goes to the log and not to the model.
func (p *provider) finish(child *child, err error) error {
	exit := child.reap(ms(p.DisposeEOFGraceMs), err != nil)
	if errors.Is(err, Exited) {
		how := cmp.Or(exit.Signal, fmt.Sprint("exit code ", exit.Code))
		err = Exited.Errorf("the agent's process ended before it had answered (%s)", how)
	}
	if errors.Is(err, errNoLogin) {
		err = fmt.Errorf("%w. The user must log in with the agent's own program, or give it a key "+
			"with `env` and `authMethod`, on the subagent-acp row of the provider %q", err, p.ProviderName)
	} else if child.confined && (errors.Is(err, Exited) || errors.Is(err, Failed) || errors.Is(err, Silent)) {
		err = fmt.Errorf("%w. It ran in the sandbox. If that is the cause, "+
			"the user must list the directories that it writes in `stateDirs`, "+
			"or set `sandbox: none`, on the subagent-acp row of the provider %q", err, p.ProviderName)
	}
	if said := strings.TrimSpace(child.stderr.String()); err != nil && !errors.Is(err, llm.Cancelled) && said != "" {
		p.c.Logger().Warn("an ACP subagent failed", "provider", p.ProviderName,
			"error", err, "stderr", text.Inert(said))
	}
	return err
}

func conclude(reason acp.StopReason, err error) subagent.Result {
	switch {
	case errors.Is(err, llm.Cancelled):
		return subagent.Stopped(subagent.Aborted)
	case err != nil:
		return subagent.Failed(err)
	case reason == acp.StopReasonEndTurn:
		return subagent.Stopped(subagent.Completed)
	case reason == acp.StopReasonMaxTokens:
		return subagent.Stopped(subagent.MaxTokens)
	case reason == acp.StopReasonRefusal:
		return subagent.Stopped(subagent.Refusal)
	case reason == acp.StopReasonCancelled:
		return subagent.Stopped(subagent.Aborted)
	}
	return subagent.Failed(Failed.Errorf("the agent stopped for the reason %.80q", reason))
}
