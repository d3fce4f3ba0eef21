// Package websearch gives models web_search.
package websearch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	MaxQueries int `json:"maxQueries,omitzero" min:"1" doc:"how many queries one call may have"`
	MaxResults int `json:"maxResults,omitzero" min:"1" doc:"how many results of each are kept"`
}

type args struct {
	Queries []string `json:"queries" doc:"Each is searched alone."`
}

type search struct {
	Query   string       `json:"query"`
	Results []web.Result `json:"results"`
	Error   string       `json:"error,omitzero"`
}

type found struct {
	Searches []search `json:"searches"`
}

type searcher struct {
	config
	web *web.Service
}

// Plugin registers the tool.
func Plugin() plugin.Definition {
	defaults := config{MaxQueries: 4, MaxResults: 8}
	return plugin.Define("tool-web-search", defaults, func(c *cordis.Context, config config) error {
		s := searcher{config, web.Key.Use(c)}
		return tools.Key.Use(c).Register(c, tools.Define(tools.Tool{
			Name: "web_search",
			Description: fmt.Sprintf("Search the web with 1 to %d queries. Gives titles, URLs and excerpts.",
				config.MaxQueries),
			Display:    wire.Shows(wire.FetchTool, "queries.0"),
			Concurrent: tools.Always,
			Timeout:    2 * time.Minute,
			Usable:     s.usable,
		}, s.search, render))
	}, web.Key, tools.Key)
}

func (s searcher) usable(a *agent.Agent) bool {
	_, err := s.web.Searcher(a)
	return err == nil && s.web.Online(a)
}

// search fails only if every query does.
func (s searcher) search(ctx context.Context, call *tools.Call, args args) (found, error) {
	isBlank := func(query string) bool { return strings.TrimSpace(query) == "" }
	if len(args.Queries) == 0 || len(args.Queries) > s.MaxQueries || slices.ContainsFunc(args.Queries, isBlank) {
		return found{}, tools.InvalidArgs.Errorf("give 1 to %d queries, none of them blank", s.MaxQueries)
	}
	if _, err := s.web.Policy(call.Agent); err != nil {
		return found{}, err
	}
	provider, err := s.web.Searcher(call.Agent)
	if err != nil {
		return found{}, err
	}
	searches := make([]search, len(args.Queries))
	var running sync.WaitGroup
	for i, query := range args.Queries {
		running.Go(func() {
			results, err := ask(ctx, provider, call.Agent, query)
			searches[i] = search{Query: query, Results: results[:min(len(results), s.MaxResults)]}
			if err != nil {
				searches[i].Error = err.Error()
			}
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return found{}, context.Cause(ctx)
	}
	if !slices.ContainsFunc(searches, func(s search) bool { return s.Error == "" }) {
		return found{}, web.SearchFailed.Errorf("the search failed: %s", searches[0].Error)
	}
	return found{searches}, nil
}

func ask(ctx context.Context, provider web.SearchProvider, a *agent.Agent, query string) (_ []web.Result, err error) {
	defer cordis.Recover(&err)
	return provider.Search(ctx, a, query)
}

func render(_ args, f found) string {
	var out strings.Builder
	for _, s := range f.Searches {
		fmt.Fprintf(&out, "Results for %q:\n", s.Query)
		if s.Error != "" {
			fmt.Fprintf(&out, "The search failed: %s\n", s.Error)
		} else if len(s.Results) == 0 {
			out.WriteString("None.\n")
		}
		for _, result := range s.Results {
			title := text.Line(cmp.Or(result.Title, "Untitled"), 200)
			fmt.Fprintf(&out, "- %s <%s>", title, text.Line(result.URL, 2000))
			if result.Age != "" {
				fmt.Fprintf(&out, " (%s)", text.Line(result.Age, 40))
			}
			if result.Snippet != "" {
				out.WriteString("\n  " + text.Line(result.Snippet, 600))
			}
			out.WriteString("\n")
		}
		out.WriteString("\n")
	}
	return strings.TrimSpace(out.String())
}
