package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	maxSeconds      = 600 // It is also the default.
	maxMessageChars = 10_000
	blockingExit    = 2
	notExecutable   = 126
	notFound        = 127
)

// occasion is one time that an event happens.
type occasion struct {
	agent   *agent.Agent
	event   string
	names   []string // A matcher must match one of these, if there are any.
	subject string   // It is the command or the path of a tool call.
	input   map[string]any
}

// verdict is what the hooks of an occasion said.
type verdict struct {
	blocks   []string // These are the reasons of those that objected.
	asks     []string // These are the reasons of those that want a person to decide.
	contexts []string
	rewrite  map[string]any
	halted   bool
}

// output is the JSON that a hook may print.
type output struct {
	Continue      *bool  `json:"continue"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	Specific      struct {
		Decision string         `json:"permissionDecision"`
		Reason   string         `json:"permissionDecisionReason"`
		Context  string         `json:"additionalContext"`
		Input    map[string]any `json:"updatedInput"`
	} `json:"hookSpecificOutput"`
}

// inForce returns an agent's hooks for some events. A project cannot turn off the user's own.
func (r *runner) inForce(a *agent.Agent, events ...string) []hook {
	var own, projects config
	for _, file := range r.projects.InForce(a).Files {
		read, _ := file.Value.(config) // Other plugins' files have none.
		into := &projects
		if file.UsersOwn {
			into = &own
		}
		into.Disabled = into.Disabled || read.Disabled
		for _, h := range read.Hooks {
			h.file = file
			into.Hooks = append(into.Hooks, h)
		}
	}
	if own.Disabled {
		return nil
	}
	if !projects.Disabled {
		own.Hooks = append(own.Hooks, projects.Hooks...)
	}
	return slices.DeleteFunc(own.Hooks, func(h hook) bool { return !slices.Contains(events, h.Event) })
}

// fire runs the matching hooks one after another, so that two formatters never write at once.
func (r *runner) fire(ctx context.Context, o occasion) (v verdict) {
	var ran []string
	for _, h := range r.inForce(o.agent, o.event) {
		if !h.matches(o) || slices.Contains(ran, h.Command) || v.halted || ctx.Err() != nil {
			continue
		}
		ran = append(ran, h.Command)
		if h.Async {
			// This fails only if the agent is ending.
			_ = o.agent.Context().Go("hook", func(ctx context.Context) { r.run(ctx, h, o, new(verdict)) })
			continue
		}
		r.run(ctx, h, o, &v)
	}
	if v.halted {
		o.agent.Cancel(session.Cause{Kind: agent.ByHook}, true)
	}
	return v
}

// run adds one hook's say to v. The user is told of one that fails.
func (r *runner) run(ctx context.Context, h hook, o occasion, v *verdict) {
	tell := func(what string) {
		r.projects.Tell(o.agent, fmt.Sprintf("%s hook (%s) %s", h.Event, text.Line(h.Command, 40), what))
	}
	fail := func(what string) {
		if h.Event == preToolUse { // A guard that has not judged the call must not let it through.
			v.blocks = append(v.blocks, "it "+what)
		}
		tell(what)
	}
	if err := r.projects.CheckPrograms(ctx, o.agent, h.file, h.scripts); err != nil {
		fail("did not run: " + err.Error() + ", and the user must trust it again")
		return
	}
	result, err := r.executeOnRecord(ctx, h, o)
	for _, undone := range result.Sandbox.Undone {
		tell("was corrected by the sandbox: " + undone)
	}
	stdout := strings.TrimSpace(strings.TrimPrefix(result.Stdout.Text, "\uFEFF"))
	stderr := strings.TrimSpace(result.Stderr.Text)
	said, jsonErr := jsonx.Decode[output]([]byte(stdout))
	isJSON := strings.HasPrefix(stdout, "{")
	switch {
	case ctx.Err() != nil:
	case err != nil:
		fail("could not run: " + err.Error())
	case result.TimedOut:
		fail(fmt.Sprint("was stopped after ", time.Duration(result.TimeoutMs)*time.Millisecond))
	case result.ExitCode == nil:
		fail("was killed. " + stderr)
	case *result.ExitCode == notExecutable || *result.ExitCode == notFound:
		fail("could not run: " + stderr)
	case *result.ExitCode == blockingExit:
		v.blocks = append(v.blocks, cmp.Or(stderr, said.Specific.Reason, said.Reason, noReason))
	case isJSON && jsonErr == nil && (*result.ExitCode == 0 || said.decides()):
		if message := v.add(said); message != "" {
			tell("says: " + message)
		}
	case jsonErr != nil && h.Event == preToolUse && regexp.MustCompile(objection).MatchString(stdout):
		fail("objected in JSON that cannot be used: " + jsonErr.Error())
	case *result.ExitCode != 0 && regexp.MustCompile(notLoaded).MatchString(stderr):
		fail("could not run: " + stderr)
	case *result.ExitCode != 0:
		tell(fmt.Sprintf("failed with exit code %d: %s", *result.ExitCode, cmp.Or(stderr, stdout)))
	case stdout != "" && (h.Event == sessionStart || h.Event == userPromptSubmit):
		v.contexts = append(v.contexts, stdout)
	case isJSON:
		tell("printed JSON that cannot be used: " + jsonErr.Error())
	}
}

// notLoaded is what interpreters that exit with 1 say of a script or a module that is missing.
const notLoaded = `Cannot find (module|package)|Module not found|No module named|\(LoadError\)`

// objection shows what a guard meant by JSON that is cut, follows other output, or has a quote of the call's in it.
const objection = `"(decision|permissionDecision)"\s*:\s*"(block|deny|ask)"|"updatedInput"\s*:|"continue"\s*:\s*false`

const noReason = "it gave no reason"

func (o output) decides() bool { return o.Continue != nil || o.Decision+o.Specific.Decision != "" }

// add returns what the user is to be told. To allow a call only lets it go on, since a
// hook may be a script that the agent can edit.
func (v *verdict) add(said output) string {
	reason := cmp.Or(said.Specific.Reason, said.Reason, noReason)
	switch {
	case said.Continue != nil && !*said.Continue:
		v.halted = true
		return cmp.Or(said.StopReason, "stop")
	case said.Decision == "block", said.Specific.Decision == "deny":
		v.blocks = append(v.blocks, reason)
	case said.Specific.Decision == "ask":
		v.asks = append(v.asks, reason)
	}
	if said.Specific.Context != "" {
		v.contexts = append(v.contexts, said.Specific.Context)
	}
	if said.Specific.Input != nil {
		v.rewrite = said.Specific.Input
	}
	return said.SystemMessage
}

// executeOnRecord has what a formatter changes count as the agent's work, which an undo takes back.
func (r *runner) executeOnRecord(ctx context.Context, h hook, o occasion) (result shell.Result, err error) {
	history, ok := snapshot.HistoryKey.Get(r.c)
	if !ok || h.Async {
		return r.execute(ctx, h, o)
	}
	history.Attribute(ctx, o.agent, h.Command+" "+o.subject, func() { result, err = r.execute(ctx, h, o) })
	return result, err
}

// execute runs a hook as the agent's own commands run: in its world, and held to its policy.
func (r *runner) execute(ctx context.Context, h hook, o occasion) (shell.Result, error) {
	a := o.agent
	here, err := world.Require(r.c, a, sandbox.PolicyKey)
	if err != nil {
		return shell.Result{}, err
	}
	commands, ok := shell.Key.Get(r.c)
	if !ok {
		return shell.Result{}, errors.New("this profile has no shell")
	}
	policy, root := here.Policies.Resolve(a), r.projects.InForce(a).Root
	env := map[string]string{}
	if variables, ok := shell.EnvKey.Get(r.c); ok {
		env = variables.For(a)
	}
	env["CLAUDE_PROJECT_DIR"] = root
	input := map[string]any{
		"session_id": a.ID(), "transcript_path": env["DSH_SESSION_JSONL"], "cwd": a.Cwd(),
		"hook_event_name": o.event, "permission_mode": permissionMode(policy),
	}
	maps.Copy(input, o.input)
	seconds := min(cmp.Or(h.Timeout, maxSeconds), maxSeconds)
	return commands.Run(agent.With(ctx, a), shell.Request{
		Command: h.Command, Dir: h.dir(a, root), Env: env, Policy: policy,
		Stdin: string(jsonx.Must(input)) + "\n", Timeout: time.Duration(seconds * float64(time.Second)),
	})
}

// dir is the agent's own, unless the hook names a script of the project's by a relative path. That
// was trusted as a path from the root, and elsewhere it would be missing or be another file.
func (h hook) dir(a *agent.Agent, root string) string {
	isRelative := slices.ContainsFunc(h.scripts, h.file.Runs) && !strings.Contains(h.Command, "CLAUDE_PROJECT_DIR")
	// In a worktree only a guard must be the trusted one. A formatter has to work on the child's files.
	if !h.file.UsersOwn && isRelative && (h.Event == preToolUse || sandbox.Within(a.Cwd(), root)) {
		return root
	}
	return a.Cwd()
}

func permissionMode(policy sandbox.Policy) string {
	switch policy.Mode {
	case sandbox.FullAccess:
		return "bypassPermissions"
	case sandbox.WorkspaceWrite:
		return "acceptEdits"
	default:
		return "default"
	}
}
