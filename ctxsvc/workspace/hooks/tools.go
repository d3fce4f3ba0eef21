package hooks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// claudeNames lists what Claude Code calls a tool, its present name first.
func claudeNames(tool string, args map[string]any) []string {
	if tool == "str_replace_editor" {
		command, _ := args["command"].(string)
		tool = cmp.Or(map[string]string{"view": "read", "create": "write"}[command], "edit")
	}
	return strings.Fields(map[string]string{
		"bash": "Bash", "read": "Read", "read_image": "Read", "write": "Write", "edit": "Edit MultiEdit",
		"glob": "Glob", "grep": "Grep", "web_fetch": "WebFetch", "web_search": "WebSearch",
		"subagent": "Agent Task", "subagent_fork": "Agent Task", "todo_write": "TodoWrite", "skill": "Skill",
		"ask_user_question": "AskUserQuestion", "exit_plan_mode": "ExitPlanMode",
	}[tool])
}

// toolOccasion words a call as Claude Code would. The arguments keep dsh's names too.
func (r *runner) toolOccasion(event string, call *tools.Call) (_ occasion, args map[string]any) {
	args, _ = jsonx.Decode[map[string]any](call.Args) // The tool refuses arguments that are no object.
	if args == nil {
		args = map[string]any{}
	}
	names := claudeNames(call.Name, args)
	o := occasion{agent: call.Agent, event: event, names: append(names, call.Name)}
	if len(names) > 0 { // The arguments of other tools, such as an MCP server's, are as they are.
		r.translate(call, args)
	}
	for _, name := range []string{"url", "command", "file_path"} {
		if subject, ok := args[name].(string); ok {
			o.subject = subject
		}
	}
	o.input = map[string]any{"tool_name": o.names[0], "tool_input": args, "tool_use_id": call.ID}
	return o, args
}

func (r *runner) translate(call *tools.Call, args map[string]any) {
	aliases := map[string]string{"timeoutMs": "timeout", "include": "glob"}
	switch call.Name {
	case "str_replace_editor":
		aliases = map[string]string{
			"path": "file_path", "file_text": "content", "old_str": "old_string", "new_str": "new_string",
		}
	case "skill":
		aliases["name"] = "skill"
	}
	for ours, theirs := range aliases {
		if value, ok := args[ours]; ok {
			args[theirs] = value
		}
	}
	if queries, ok := args["queries"].([]any); ok && len(queries) > 0 {
		args["query"] = queries[0]
	}
	// Hooks expect an absolute path, and a guard must see the one that the tool will use.
	if path, ok := args["file_path"].(string); ok {
		if expanded, err := fs.ExpandHome(world.Of(r.c, call.Agent).UserHome, path); err == nil {
			args["file_path"] = filepath.Clean(fs.Abs(call.Agent.Cwd(), expanded))
		}
	}
}

func (r *runner) beforeTool(
	ctx context.Context, call *tools.Call, next cordis.Next[tools.Decision],
) (tools.Decision, error) {
	if len(r.inForce(call.Agent, preToolUse)) == 0 {
		return next(ctx)
	}
	o, args := r.toolOccasion(preToolUse, call)
	v := r.fire(ctx, o)
	rewritten := maps.Clone(args)
	maps.Copy(rewritten, v.rewrite)
	if !reflect.DeepEqual(rewritten, args) { // The arguments of a call never change, so the model makes another.
		v.blocks = append(v.blocks, "it wants these arguments instead: "+string(jsonx.Must(v.rewrite)))
	}
	if len(v.blocks) > 0 {
		return tools.Decision{Deny: true, Reason: "a hook blocked this call: " + joined(v.blocks)}, nil
	}
	for _, m := range messages(preToolUse, v.contexts) {
		call.Defer(m)
	}
	decision, err := next(ctx)
	if len(v.asks) > 0 && !decision.Deny && !decision.Ask {
		decision.Ask, decision.Reason = true, "a hook asks: "+joined(v.asks)
	}
	return decision, err
}

func (r *runner) afterTool(
	ctx context.Context, done tools.Outcome, next cordis.Next[tools.Review],
) (tools.Review, error) {
	event := postToolUse
	if done.Result.Err != nil {
		event = postToolUseFailure
	}
	if errors.Is(done.Result.Err, tools.Denied) || len(r.inForce(done.Call.Agent, event)) == 0 {
		return next(ctx)
	}
	o, args := r.toolOccasion(event, done.Call)
	if done.Result.Err != nil {
		o.input["error"] = done.Result.Err.Error()
	} else {
		o.input["tool_response"] = response(done, args)
	}
	v := r.fire(ctx, o)
	review, err := next(ctx)
	// The call has happened, so an objection is feedback and the result stands.
	review.Contexts = slices.Concat(review.Contexts, messages(event, slices.Concat(v.blocks, v.contexts)))
	return review, err
}

func response(done tools.Outcome, args map[string]any) map[string]any {
	fields := map[string]any{"success": true, "output": done.Result.Text}
	if path, ok := args["file_path"]; ok {
		fields["filePath"] = path
	}
	if done.Call.Name != "bash" {
		return fields
	}
	var ran shell.Result
	if value, err := jsonx.Marshal(done.Result.Value); err == nil && jsonx.Unmarshal(value, &ran) == nil {
		fields["stdout"], fields["stderr"] = ran.Stdout.Text, ran.Stderr.Text
		fields["exitCode"], fields["interrupted"] = ran.ExitCode, ran.TimedOut || ran.Aborted
		fields["success"] = !ran.TimedOut && (ran.ExitCode == nil || *ran.ExitCode == 0)
	}
	return fields
}
