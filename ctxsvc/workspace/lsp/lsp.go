// Package lsp connects agents to language servers. It adds the lsp tool, and tells an agent
// of the errors that its edits cause.
package lsp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// The codes of language servers.
const (
	WorkspaceRequired    fault.Code = "LSP_WORKSPACE_REQUIRED"
	Unavailable          fault.Code = "LSP_UNAVAILABLE"
	UnsupportedOperation fault.Code = "LSP_UNSUPPORTED_OPERATION"
	MalformedResponse    fault.Code = "LSP_MALFORMED_RESPONSE"
	Disposed             fault.Code = "LSP_DISPOSED"
)

type config struct {
	Servers        map[string]serverConfig `json:"servers,omitzero" doc:"more servers by id, or changes to gopls, pyright, rust-analyzer and typescript"`
	Diagnostics    bool                    `json:"diagnostics,omitzero" doc:"add new errors to the result of an edit"`
	EditWaitMs     int                     `json:"editWaitMs,omitzero" min:"0" doc:"the most milliseconds that an edit waits for errors"`
	TimeoutMs      int                     `json:"timeoutMs,omitzero" min:"1" doc:"milliseconds after which a server counts as hung"`
	MaxLocations   int                     `json:"maxLocations,omitzero" min:"1" doc:"the most locations shown of one query"`
	MaxResultChars int                     `json:"maxResultChars,omitzero" min:"1" doc:"the most characters shown of one query"`
	MaxServers     int                     `json:"maxServers,omitzero" min:"1" doc:"how many servers may run before edits start no more"`
	Preload        bool                    `json:"preload,omitzero" doc:"offer the tool from the first request on"`
}

func (c config) timeout() time.Duration { return time.Duration(c.TimeoutMs) * time.Millisecond }

type service struct {
	config
	c       *cordis.Context
	catalog func() []serverConfig
	life    context.Context // life ends when the plugin unloads.
	work    sync.WaitGroup
	// activity counts the moments at which files may have changed unannounced.
	activity atomic.Int64
	// checking counts the edits whose errors are still being looked for.
	checking  atomic.Int64
	unsaid    peragent.State[[]problem]
	crossings peragent.State[crossing]

	mu      sync.Mutex
	servers map[serverKey]*server
}

// Plugin registers the tool, and follows edits.
func Plugin() plugin.Definition {
	defaults := config{
		Diagnostics: true, EditWaitMs: 1800, TimeoutMs: 60_000,
		MaxLocations: 100, MaxResultChars: 16_000, MaxServers: 6,
	}
	return plugin.Define("lsp", defaults, func(c *cordis.Context, config config) error {
		s := &service{config: config, c: c, catalog: sync.OnceValue(config.catalog), servers: map[serverKey]*server{}}
		life, end := context.WithCancel(context.Background())
		s.life = life
		stop := func() error {
			s.mu.Lock()
			end()
			s.mu.Unlock()
			s.work.Wait()
			return nil
		}
		err := errors.Join(
			c.Defer("language servers", stop),
			agent.Disposed.On(c, s.release),
			s.toolkit().Register(c),
		)
		if err != nil || !config.Diagnostics {
			return err
		}
		return errors.Join(
			s.unsaid.Attach(c),
			s.serveEdits(),
			tools.Execute.On(c, s.aroundTool),
			fs.WriteIntent.On(c, s.beforeWrite, cordis.Prepend),
			fs.EditIntent.On(c, s.beforeWrite, cordis.Prepend),
			peragent.Amend(c, s.beforeStep),
		)
	}, tools.Key, prompt.Key)
}
