package bridge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	historyGrant   = "history"
	defaultListed  = 50
	maxListed      = 10_000
	maxGenerations = 64 // from a subagent up to the session that began it all
)

func historyAPI() family {
	gate, logs := &limiter{width: 4}, new(logReader)
	return family{
		bindings: []wasm.Binding{
			bindLimited(gate, wire.GetSession, getSession),
			bindLimited(gate, wire.ListSessions, listSessions),
			bindLimited(gate, wire.SearchSessions, searchSessions),
			bindLimited(gate, wire.ReadLog, logs.read),
			bindLimited(&limiter{width: 256}, wire.FollowLog, logs.follow),
		},
		grants: []GrantKind{{
			Syntax: historyGrant, Code: "MAY_READ_HISTORY",
			May: "list, search and read every conversation, past ones included",
		}},
	}
}

// archive is the sessions that a guest may read.
type archive struct {
	*session.Service
	guest wasm.Caller
	all   bool
}

func archiveOf(guest wasm.Caller) (archive, error) {
	a := archive{guest: guest, all: slices.Contains(guest.Grants, historyGrant)}
	if !a.all && rightsOf(guest) == nil {
		return a, needsGrant("reading sessions", historyGrant)
	}
	var ok bool
	if a.Service, ok = session.Key.Get(guest.Context); !ok {
		return a, errors.New("this profile keeps no sessions")
	}
	return a, nil
}

// stat describes a live or stored session.
func (a archive) stat(id string) (session.Summary, error) {
	live := a.Get(id)
	if live == nil {
		return a.Store().Stat(id)
	}
	named, _ := title.Logged.Last(live)
	summary := session.Summary{Header: live.Header(), Title: named.Title, UpdatedAt: live.Header().CreatedAt}
	if events := live.Events(); len(events) > 0 {
		summary.UpdatedAt = events[len(events)-1].Time
	}
	return summary, nil
}

// owns reports whether a session is the guest's, or that of a subagent which descends from one that is.
func (a archive) owns(header session.Header) bool {
	for range maxGenerations {
		if header.Origin != session.OriginSubagent {
			break
		}
		parent, _ := a.stat(header.ParentSession) // One that has been deleted is nobody's.
		header = parent.Header
	}
	return header.Plugin == a.guest.Module
}

// find describes a session, or that of the calling agent, if the guest may read it.
func (a archive) find(ctx context.Context, id string) (session.Summary, error) {
	if id == "" {
		calling, err := callingAgent(ctx)
		if err != nil {
			return session.Summary{}, err
		}
		id = calling.ID()
	}
	summary, err := a.stat(id)
	if err == nil && !a.all && !a.owns(summary.Header) {
		return session.Summary{}, needsGrant("reading a session that is not the plugin's own", historyGrant)
	}
	return summary, err
}

// narrow returns the query for a store, and what says of each of its results whether the guest gets it.
func (a archive) narrow(query wire.SessionQuery) (session.Query, func(session.Header) bool) {
	left := min(cmp.Or(max(query.Limit, 0), defaultListed), maxListed)
	within := session.Query{Cwd: query.Cwd, Parent: query.Parent, TopLevel: query.Parent == "", Limit: left}
	onlyOwn := query.Own || !a.all
	if onlyOwn {
		within.Limit = 0 // No store can tell which those are.
	}
	return within, func(header session.Header) bool {
		if left == 0 || onlyOwn && !a.owns(header) {
			return false
		}
		left--
		return true
	}
}

func describeSession(guest wasm.Caller, s session.Summary) wire.SessionInfo {
	info := wire.SessionInfo{
		ID: s.Header.ID, Title: s.Title, Cwd: s.Header.Cwd, Plugin: s.Header.Plugin, Parent: s.Header.ParentSession,
		CreatedAt: s.Header.CreatedAt, UpdatedAt: s.UpdatedAt,
	}
	if agents, ok := agent.Key.Get(guest.Context); ok {
		live := agents.Get(info.ID)
		info.Running = live != nil && live.Status() == agent.Running
	}
	return info
}

func getSession(ctx context.Context, guest wasm.Caller, id string) (wire.SessionInfo, error) {
	a, err := archiveOf(guest)
	if err != nil {
		return wire.SessionInfo{}, err
	}
	summary, err := a.find(ctx, id)
	return describeSession(guest, summary), err
}

func listSessions(_ context.Context, guest wasm.Caller, query wire.SessionQuery) (listed []wire.SessionInfo, _ error) {
	a, err := archiveOf(guest)
	if err != nil {
		return nil, err
	}
	within, admits := a.narrow(query)
	summaries, err := a.Store().List(within)
	for _, summary := range summaries {
		if admits(summary.Header) {
			listed = append(listed, describeSession(guest, summary))
		}
	}
	return listed, err
}

func searchSessions(_ context.Context, guest wasm.Caller, search wire.SessionSearch) (found []wire.SessionHit, _ error) {
	a, err := archiveOf(guest)
	if err != nil {
		return nil, err
	}
	within, admits := a.narrow(search.Within)
	hits, err := a.Store().Search(search.Text, within)
	for _, hit := range hits {
		if admits(hit.Header) {
			described := describeSession(guest, hit.Summary)
			found = append(found, wire.SessionHit{Session: described, Seq: hit.Seq, Snippet: hit.Snippet})
		}
	}
	return found, err
}
