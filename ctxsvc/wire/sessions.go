package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
)

// The sessions of a plugin's own.
const (
	// CreateSession stores a new session of the plugin's own, or finds the one that has the key. It also
	// needs a grant of tokens.
	//
	// Service: none. Grant: agents:MODE@DIR.
	CreateSession abi.Method[NewSession, SessionInfo] = "sessions.create"
	// PromptSession queues a prompt for a session of the plugin's own, and answers with the seq from which
	// its work is logged.
	//
	// Service: none. Grant: agents:MODE@DIR.
	PromptSession abi.Method[Prompt, int] = "sessions.prompt"
	// AwaitSession answers once a session of the plugin's own has no turn, goal round or subagent left.
	//
	// Service: none. Grant: agents:MODE@DIR.
	AwaitSession abi.Method[SessionCursor, SessionOutcome] = "sessions.wait"
	// StopSession ends the turn, subagents and commands of a session of the plugin's own, and drops its
	// waiting prompts.
	//
	// Service: none. Grant: agents:MODE@DIR.
	StopSession abi.Method[string, abi.None] = "sessions.stop"
)

// NewSession describes a session to create.
type NewSession struct {
	Key   string `json:"key,omitzero" doc:"the plugin's own name for it; the same key gives the same session"`
	Title string `json:"title,omitzero" doc:"the start of its first prompt if left out"`
	Cwd   string `json:"cwd,omitzero" doc:"a granted directory or one within it; the first granted if left out"`
	Mode  string `json:"mode,omitzero" enum:"read-only,workspace-write,danger-full-access" doc:"the widest that is granted if left out"`
	Model string `json:"model,omitzero" doc:"[provider/]model; the user's default if left out"`
}

// Prompt is a plugin's message to a session of its own.
type Prompt struct {
	Session string `json:"session"`
	Text    string `json:"text"`
	ID      string `json:"id,omitzero" doc:"a prompt whose id the session has had is not sent again"`
	Steer   bool   `json:"steer,omitzero" doc:"join the turn that is under way, instead of waiting for the next"`
}

// SessionCursor is a place in a session's log.
type SessionCursor struct {
	Session string `json:"session"`
	From    int    `json:"from,omitzero" doc:"the lowest seq that counts"`
}

// SessionOutcome is how a session's work ended.
type SessionOutcome struct {
	Answer string `json:"answer" doc:"the model's last words"`
	Ending string `json:"ending" doc:"of the last turn: completed, max-tokens, blocked, error, aborted or interrupted; empty if none has ended"`
	Error  string `json:"error,omitzero" doc:"why it failed"`
	Code   string `json:"code,omitzero" doc:"the failure's code, such as TOKEN_BUDGET"`
}

// Reading sessions, live or stored.
const (
	// GetSession describes the session with an id, or with "" that of the calling agent.
	// It reaches the plugin's own sessions. With the grant history, which is enough by itself, it reaches all.
	//
	// Service: none. Grant: agents:MODE@DIR.
	GetSession abi.Method[string, SessionInfo] = "sessions.get"
	// ListSessions lists sessions, the most recently active first.
	// It reaches the plugin's own sessions. With the grant history, which is enough by itself, it reaches all.
	//
	// Service: none. Grant: agents:MODE@DIR.
	ListSessions abi.Method[SessionQuery, []SessionInfo] = "sessions.list"
	// SearchSessions lists the sessions that hold all of some words.
	// It reaches the plugin's own sessions. With the grant history, which is enough by itself, it reaches all.
	//
	// Service: none. Grant: agents:MODE@DIR.
	SearchSessions abi.Method[SessionSearch, []SessionHit] = "sessions.search"
	// ReadLog reads a page of a session's events.
	// It reaches the plugin's own sessions. With the grant history, which is enough by itself, it reaches all.
	//
	// Service: none. Grant: agents:MODE@DIR.
	ReadLog abi.Method[LogQuery, LogPage] = "sessions.events"
	// FollowLog reads a page of a session's events, and waits until there is one to give.
	// It reaches the plugin's own sessions. With the grant history, which is enough by itself, it reaches all.
	//
	// Service: none. Grant: agents:MODE@DIR.
	FollowLog abi.Method[LogQuery, LogPage] = "sessions.follow"
)

// SessionInfo describes a session.
type SessionInfo struct {
	ID        string `json:"id"`
	Title     string `json:"title,omitzero"`
	Cwd       string `json:"cwd,omitzero"`
	Plugin    string `json:"plugin,omitzero" doc:"the plugin whose session it is; left out for a person's"`
	Parent    string `json:"parent,omitzero" doc:"the session that delegated to it, or that it was forked from"`
	CreatedAt int64  `json:"createdAt" doc:"Unix milliseconds"`
	UpdatedAt int64  `json:"updatedAt" doc:"Unix milliseconds"`
	Running   bool   `json:"running,omitzero" doc:"it is in a turn, in this process"`
}

// SessionQuery narrows a listing.
type SessionQuery struct {
	Own    bool   `json:"own,omitzero" doc:"only the plugin's own, as always without the grant history"`
	Cwd    string `json:"cwd,omitzero" doc:"only those that work in this directory"`
	Parent string `json:"parent,omitzero" doc:"the subagents and forks of this session, instead of top-level ones"`
	Limit  int    `json:"limit,omitzero" min:"1" max:"10000" doc:"50 if left out"`
}

// SessionSearch is a search of titles, prompts, replies and the arguments of tool calls.
type SessionSearch struct {
	Text   string       `json:"text" doc:"words, each of which also finds longer ones that start with it"`
	Within SessionQuery `json:"within,omitzero"`
}

// SessionHit is a session that a search found.
type SessionHit struct {
	Session SessionInfo `json:"session"`
	Seq     int         `json:"seq" doc:"the first event that holds the first word"`
	Snippet string      `json:"snippet"`
}

// LogQuery asks for events of a session.
type LogQuery struct {
	Session string   `json:"session,omitzero" doc:"that of the calling agent if left out"`
	From    int      `json:"from,omitzero" doc:"the lowest seq"`
	Only    []string `json:"only,omitzero" doc:"the types to give; all but assistant/chunk if left out"`
	Turn    int      `json:"turn,omitzero" doc:"give only the events of the turn with this number"`
	Limit   int      `json:"limit,omitzero" min:"1" doc:"a page also ends at 4,096 events or 1 MiB"`
}

// LogPage is some events of a session, in order.
type LogPage struct {
	Events []LogEntry `json:"events"`
	Next   int        `json:"next" doc:"the from of the next page"`
	More   bool       `json:"more,omitzero" doc:"the page was cut short"`
}

// LogEntry is an event of a session.
type LogEntry struct {
	Type string          `json:"type"`
	Seq  int             `json:"seq"`
	Time int64           `json:"time" doc:"Unix milliseconds"`
	Data json.RawMessage `json:"data"`
	Text string          `json:"text,omitzero" doc:"the words of a prompt or a reply; for turn/end, why the turn did not complete"`
}
