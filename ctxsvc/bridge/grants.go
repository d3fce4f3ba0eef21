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
	"github.com/dsh-go/dsh/runtime/wasm"
)

// The grants that take no argument, beside those named after a service.
const (
	toolEvents    = "events:tools"
	agentEvents   = "events:agent"
	sessionEvents = "events:session"
	messages      = "messages"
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
func DescribeGrant(grant string) (meaning string, err error) {
	if grant != text.Line(grant, 1024) {
		return "", fmt.Errorf("the grant %.80q is not one short line of plain text", grant)
	}
	switch grant {
	case toolEvents:
		return "see tool calls and their results, change results, and deny calls or overrule other policies", nil
	case agentEvents:
		return "see what agents are told, add to it, reject their steps and choose their models", nil
	case sessionEvents:
		return "read every conversation as it happens", nil
	case messages:
		return "send messages to the agent that it is serving, and wake it", nil
	case "sessions":
		return "log and read its own events in the session that it is serving", nil
	case "subagents":
		return "learn what the providers of subagents can do", nil
	case "workflowEngine":
		return "start subagents, which use tools and cost tokens, for the agent that it is serving", nil
	case "goals":
		return "see goals, and decide when and with what prompt they continue", nil
	case "jobs":
		return "do nothing more, since background jobs come with workflowEngine", nil
	case "tool:*":
		return "call every tool, and so do whatever an agent can", nil
	}
	switch kind, what, _ := strings.Cut(grant, ":"); {
	case what == "":
	case kind == "tool":
		return "call the tool " + what, nil
	case kind == "plugin":
		return "use the service of the plugin " + what + ", which acts with its own grants", nil
	case kind == "events" && strings.HasPrefix(what, wire.PluginPrefix):
		return "hear and answer the events of the plugin " + strings.TrimPrefix(what, wire.PluginPrefix), nil
	case kind == "read":
		where, err := describeDir(what)
		return "read the files in " + where, err
	case kind == "write":
		where, err := describeDir(what)
		return "read, change and remove the files in " + where, err
	case kind == "http":
		if _, _, ok := parseHost(what); !ok {
			return "", fmt.Errorf("the grant %q must name a host, "+
				"as in http:example.com, http:*.example.com or http:localhost:8080", grant)
		}
		return "send anything that it knows to " + what + ", and read the answers", nil
	}
	return "", fmt.Errorf("there is no grant %q (there are tool:NAME, plugin:NAME, events:tools, events:agent, "+
		"events:session, events:plugin:NAME, messages, read:DIR, write:DIR, http:HOST, sessions, subagents, "+
		"workflowEngine and goals)", grant)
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
