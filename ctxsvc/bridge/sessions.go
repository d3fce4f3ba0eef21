package bridge

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// A page of events ends at whichever of these it reaches first.
const (
	pageEvents = 256
	pageBytes  = 1 << 20
)

func sessionAPI(all *guests) family {
	return family{
		bindings: []wasm.Binding{
			bind(wire.AppendEvents, appendEvents),
			bind(wire.ReadEvents, readEvents),
			bindListener(wire.EventLogged, hearsNamed, all.onEventLogged),
		},
		grants: []GrantKind{{
			Syntax: "sessions", Code: "MAY_LOG",
			May: "log and read its own events in the session that it is serving",
		}, {
			Syntax: "events:session", Code: "MAY_READ_SESSIONS",
			May: "read every conversation as it happens",
		}},
	}
}

// ownType returns the type under which a guest's event is logged.
func ownType(guest wasm.Caller, name string) (session.Type[json.RawMessage], error) {
	full := guest.Module + "/" + name
	if name == "" || session.Required(full) {
		return "", wasm.Denied.Errorf("a plugin cannot have events of type %q", full)
	}
	return session.Type[json.RawMessage](full), nil
}

func appendEvents(ctx context.Context, guest wasm.Caller, events []wire.Event) (abi.None, error) {
	a, err := callingAgent(ctx)
	if err != nil {
		return abi.None{}, err
	}
	return abi.None{}, a.Session().Update(func(tx *session.Tx) error {
		for _, event := range events {
			eventType, err := ownType(guest, event.Type)
			if err == nil {
				_, err = eventType.Add(tx, event.Data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func readEvents(ctx context.Context, guest wasm.Caller, query wire.EventQuery) (page []wire.SessionEvent, _ error) {
	a, err := callingAgent(ctx)
	if err != nil {
		return nil, err
	}
	eventType, err := ownType(guest, query.Type)
	if err != nil {
		return nil, err
	}
	a.Session().View(func(tx *session.Tx) {
		seqs := tx.Seqs(string(eventType))
		at, _ := slices.BinarySearch(seqs, query.From)
		size := 0
		for _, seq := range seqs[at:min(at+pageEvents, len(seqs))] {
			e := tx.Events()[seq]
			page = append(page, describeEvent(a.ID(), e))
			size += len(e.Data)
			if size >= pageBytes {
				break
			}
		}
	})
	return page, nil
}

func describeEvent(id string, e session.Event) wire.SessionEvent {
	return wire.SessionEvent{Session: id, Type: e.Type, Seq: e.Seq, Time: e.Time, Data: e.Data}
}

func (all *guests) onEventLogged(l listener[wire.SessionEvent, abi.None]) error {
	notify, err := l.notifier(all)
	if err != nil {
		return err
	}
	own := l.Module + "/"
	return session.Appended.On(l.Context, func(appended session.Appending) error {
		e, id := appended.Event, appended.Session.ID()
		onlyByName := session.AssistantChunk.Is(e) || strings.HasPrefix(e.Type, own)
		if !l.hears(e.Type) || onlyByName && !slices.Contains(l.Only, e.Type) {
			return nil
		}
		origin := context.Background()
		if agents, ok := agent.Key.Get(l.Context); ok {
			origin = agent.With(origin, agents.Get(id))
		}
		notify(origin, len(e.Data), func() wire.SessionEvent { return describeEvent(id, e) })
		return nil
	}, l.options()...)
}
