package acp

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/serve"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// thread is a session that the editor has open. It outlives its agent, which a
// reload may dispose.
type thread struct {
	server *server
	place
	mcp  []mcp.Config
	feed feed

	busy    sync.Mutex // held by a prompt
	opening sync.Mutex
	current atomic.Pointer[conversation.Conversation]
	closed  atomic.Bool
	offered atomic.Value // the commands last sent, as JSON
}

// place is what the requests that open a session have in common.
type place struct {
	id         acp.SessionId
	cwd        string
	otherRoots []string
	mcpServers []acp.McpServer
}

func (s *server) thread(id acp.SessionId) (*thread, error) {
	if t, ok := s.threads.Load(id); ok {
		return t.(*thread), nil
	}
	return nil, session.NotFound.Errorf("session %.140q is not open", id)
}

// reattach is attach for a session that must exist.
func (s *server) reattach(ctx context.Context, p place, replay bool) (*acp.SessionModeState, error) {
	s.reattaching.Lock()
	defer s.reattaching.Unlock()
	if _, open := s.threads.Load(p.id); open { // It may not have reached the store yet.
		return s.attach(ctx, p, conversation.ResumeOrCreate, replay)
	}
	return s.attach(ctx, p, conversation.Resume, replay)
}

func (s *server) attach(
	ctx context.Context, p place, mode conversation.Mode, replay bool,
) (*acp.SessionModeState, error) {
	if err := serve.CheckCwd(ctx, s.Context, p.cwd); err != nil {
		return nil, badParams.Errorf("%w", err)
	}
	if len(p.otherRoots) > 0 {
		return nil, badParams.Errorf("additionalDirectories is not supported")
	}
	if old, err := s.thread(p.id); err == nil {
		if old.cwd != p.cwd {
			return nil, badParams.Errorf("session %s is open in %s, not in %s", p.id, old.cwd, p.cwd)
		}
		old.close()
	}
	t := &thread{server: s, place: p, mcp: mcpConfigs(p.mcpServers, p.cwd, s.Context.Logger())}
	t.feed = feed{send: t.send, cwd: p.cwd, calls: map[string]call{}}
	conv, err := t.open(ctx, mode)
	if err != nil {
		return nil, err
	}
	a := conv.Agent()
	t.feed.begin(a, replay)
	s.threads.Store(p.id, t)
	// ctx ends once the response is out. Until then an editor does not know the session.
	context.AfterFunc(ctx, func() { t.offerCommands(a) })
	return modesOf(a), nil
}

// open returns the conversation, and sets its agent up if that is new.
func (t *thread) open(ctx context.Context, mode conversation.Mode) (*conversation.Conversation, error) {
	t.opening.Lock()
	defer t.opening.Unlock()
	if t.closed.Load() {
		return nil, session.NotFound.Errorf("session %s has been closed", t.id)
	}
	conv, err := t.server.conversations.Open(conversation.Target{
		Mode:         mode,
		ID:           string(t.id),
		Cwd:          t.cwd,
		DefaultModel: agent.Options{Provider: t.server.config.Provider, Model: t.server.config.Model},
	})
	if err != nil || conv == t.current.Load() {
		return conv, err
	}
	a := conv.Agent()
	err = errors.Join(
		session.Appended.On(a.Context(), func(session.Appending) error { t.feed.catchUp(a); return nil }),
		mountAll(ctx, a, t.mcp),
	)
	if err != nil {
		conv.Close()
		return nil, err
	}
	t.current.Store(conv)
	return conv, nil
}

func (t *thread) close() {
	t.opening.Lock()
	defer t.opening.Unlock()
	t.closed.Store(true)
	t.current.Load().Close()
	t.server.threads.CompareAndDelete(t.id, t)
}

func (t *thread) stop() { t.server.conversations.Stop(string(t.id), conversation.DropQueue) }

func (t *thread) send(update acp.SessionUpdate) {
	notification := acp.SessionNotification{SessionId: t.id, Update: update}
	_ = t.server.conn.SessionUpdate(context.Background(), notification) // A failure ends the connection.
}

// offerCommands sends the commands and skills, if they have changed.
func (t *thread) offerCommands(a *agent.Agent) {
	list := []acp.AvailableCommand{}
	for _, completion := range conversation.Completions(a.Context(), a) {
		command := acp.AvailableCommand{Name: completion.Name, Description: completion.Description}
		if completion.Usage != "" {
			hint := acp.UnstructuredCommandInput{Hint: completion.Usage}
			command.Input = &acp.AvailableCommandInput{Unstructured: &hint}
		}
		list = append(list, command)
	}
	if now := string(jsonx.Must(list)); t.offered.Swap(now) != now {
		t.send(acp.SessionUpdate{AvailableCommandsUpdate: &acp.SessionAvailableCommandsUpdate{AvailableCommands: list}})
	}
}

// modesOf presents the permission presets as modes, or returns nil if there are none.
func modesOf(a *agent.Agent) *acp.SessionModeState {
	service, ok := presets.Key.Get(a.Context())
	if !ok {
		return nil
	}
	state, table := &acp.SessionModeState{CurrentModeId: acp.SessionModeId(service.Current(a))}, service.List()
	if state.CurrentModeId == presets.Custom {
		table[presets.Custom] = presets.Preset{Description: "Settings that match no preset"}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		preset := table[name]
		summary := "Sandbox: " + string(preset.Sandbox) + ". Approval: " + string(preset.Approval) + "."
		state.AvailableModes = append(state.AvailableModes, acp.SessionMode{
			Id:          acp.SessionModeId(name),
			Name:        cmp.Or(preset.Name, name),
			Description: new(cmp.Or(preset.Description, summary)),
		})
	}
	return state
}
