package bridge

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// The grants that take no argument, beside those named after a service.
const (
	toolEvents    = "events:tools"
	agentEvents   = "events:agent"
	sessionEvents = "events:session"
	messages      = "messages"
	webSearch     = "search"
)

func grantBindings() []wasm.Binding {
	want := func(_ wasm.Caller, grant string, _ func(context.Context, abi.None) (abi.None, error)) error {
		_, err := DescribeGrant(grant)
		return err
	}
	return []wasm.Binding{wasm.BindHook(wire.WantGrant, wasm.Access{}, want)}
}

// Wanted lists, sorted, the grants that a manifest asks for and those that its
// registrations and injected services need.
func Wanted(manifest *abi.Manifest) (grants []string) {
	for _, binding := range Bindings() {
		uses := func(r abi.Registration) bool { return r.Method == binding.Name }
		registered := slices.ContainsFunc(manifest.Registrations, uses)
		if registered || binding.Grant == binding.Service && slices.Contains(manifest.Inject, binding.Service) {
			grants = append(grants, binding.Grant)
		}
	}
	for _, service := range manifest.Inject {
		if strings.HasPrefix(service, wire.PluginPrefix) {
			grants = append(grants, service)
		}
	}
	for _, registration := range manifest.Registrations { // A bad payload is refused when the row starts.
		switch registration.Method {
		case string(wire.WantGrant):
			grant, _ := jsonx.Decode[string](registration.Payload)
			grants = append(grants, grant)
		case string(wire.ProvideModels):
			provider, _ := jsonx.Decode[wire.Named](registration.Payload)
			grants = append(grants, "models:"+provider.Name)
		case string(wire.Listen):
			listener, _ := jsonx.Decode[wire.EventListener](registration.Payload)
			if owner, err := ownerOf(listener.Name); err == nil && owner != wire.PluginPrefix+manifest.Name {
				grants = append(grants, "events:"+owner)
			}
		}
	}
	slices.Sort(grants)
	return slices.DeleteFunc(slices.Compact(grants), func(grant string) bool { return grant == "" })
}

// DescribeGrant says what a grant lets a plugin do, in words that follow "it
// may", or why it is not a grant.
func DescribeGrant(grant string) (meaning fault.Message, err error) {
	if grant != text.Line(grant, 1024) {
		return meaning, fmt.Errorf("the grant %.80q is not one short line of plain text", grant)
	}
	if plain, ok := plainGrants()[grant]; ok {
		return plain, nil
	}
	switch kind, what, _ := strings.Cut(grant, ":"); {
	case what == "":
	case kind == "tool":
		return fault.Code("MAY_CALL_TOOL").Messagef("call the tool %s", what), nil
	case kind == "plugin":
		const format = "use the service of the plugin %s, which acts with its own grants"
		return fault.Code("MAY_USE_PLUGIN").Messagef(format, what), nil
	case kind == "events" && strings.HasPrefix(what, wire.PluginPrefix):
		const format = "hear and answer the events of the plugin %s"
		return fault.Code("MAY_HEAR_PLUGIN").Messagef(format, strings.TrimPrefix(what, wire.PluginPrefix)), nil
	case kind == "read":
		where, err := describeDir(what)
		return fault.Message{Code: "MAY_READ", Params: []string{what}, Text: "read the files in " + where}, err
	case kind == "write":
		where, err := describeDir(what)
		const rights = "read, change and remove the files in "
		return fault.Message{Code: "MAY_WRITE", Params: []string{what}, Text: rights + where}, err
	case kind == "models":
		const format = "provide the models %s/…: " +
			"read each conversation that uses one, and answer it, tool calls included"
		return fault.Code("MAY_PROVIDE_MODELS").Messagef(format, what), checkProviderName(what)
	case kind == "key":
		return describeKeyGrant(what)
	case kind == "http":
		if _, _, ok := parseHost(what); !ok {
			return meaning, fmt.Errorf("the grant %q must name a host, "+
				"as in http:example.com, http:*.example.com or http:localhost:8080", grant)
		}
		return fault.Code("MAY_SEND").Messagef("send anything that it knows to %s, and read the answers", what), nil
	}
	return meaning, fmt.Errorf("there is no grant %q (there are tool:NAME, plugin:NAME, events:tools, events:agent, "+
		"events:session, events:plugin:NAME, messages, read:DIR, write:DIR, http:HOST, key:NAME@HOST, "+
		"models:NAME, search, skills, sessions, subagents, workflowEngine and goals)", grant)
}

// plainGrants describes the grants that take no argument.
func plainGrants() map[string]fault.Message {
	may := func(code fault.Code, meaning string) fault.Message { return code.Messagef("%s", meaning) }
	return map[string]fault.Message{
		toolEvents: may("MAY_POLICE_TOOLS",
			"see tool calls and their results, change results, and deny calls or overrule other policies"),
		agentEvents: may("MAY_STEER_AGENTS",
			"see what agents are told, add to it, reject their steps and choose their models"),
		sessionEvents: may("MAY_READ_SESSIONS", "read every conversation as it happens"),
		messages:      may("MAY_MESSAGE", "send messages to the agent that it is serving, and wake it"),
		"sessions":    may("MAY_LOG", "log and read its own events in the session that it is serving"),
		"subagents":   may("MAY_LIST_SUBAGENTS", "learn what the providers of subagents can do"),
		"workflowEngine": may("MAY_START_SUBAGENTS",
			"start subagents, which use tools and cost tokens, for the agent that it is serving"),
		webSearch: may("MAY_PROVIDE_SEARCH", "see what agents search the web for, and give them the results"),
		"skills": may("MAY_PROVIDE_SKILLS",
			"add skills, whose instructions agents follow, also in place of yours with the same names"),
		"goals":  may("MAY_DRIVE_GOALS", "see goals, and decide when and with what prompt they continue"),
		"jobs":   may("MAY_USE_JOBS", "do nothing more, since background jobs come with workflowEngine"),
		"tool:*": may("MAY_CALL_ANY_TOOL", "call every tool, and so do whatever an agent can"),
	}
}

func describeDir(dir string) (string, error) {
	switch {
	case filepath.IsAbs(dir) || fs.StartsAtHome(dir):
		return filepath.Clean(dir), nil
	case filepath.Clean(dir) == ".":
		return "the workspace", nil
	case filepath.IsLocal(dir):
		return "the workspace's " + filepath.Clean(dir), nil
	}
	const rule = "a granted directory is absolute, starts with ~/ or lies within the workspace"
	return "", errors.New(rule + ", and " + dir + " does not")
}

// grantsOf returns the arguments of the guest's grants of one kind.
func grantsOf(guest wasm.Caller, kind string) (arguments []string) {
	for _, grant := range guest.Grants {
		if argument, ok := strings.CutPrefix(grant, kind+":"); ok && argument != "" {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

func needsGrant(what, grant string) error {
	return wasm.Denied.Errorf("%s needs a grant: add `grants: [%q]` to the plugin's row", what, grant)
}
