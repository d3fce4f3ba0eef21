package bridge

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func searchAPI() family {
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.ProvideSearch, provideSearch),
		},
		grants: []GrantKind{{
			Syntax: "search", Code: "MAY_PROVIDE_SEARCH",
			May: "see what agents search the web for, and give them the results",
		}},
	}
}

func provideSearch(
	guest wasm.Caller, spec wire.Named, call func(context.Context, string) ([]wire.SearchResult, error),
) error {
	if err := checkProviderName(spec.Name); err != nil {
		return err
	}
	search := func(ctx context.Context, _ *agent.Agent, query string) ([]web.Result, error) {
		found, err := call(ctx, query)
		if err != nil {
			return nil, err
		}
		results := make([]web.Result, len(found))
		for i, result := range found {
			results[i] = web.Result(result)
		}
		return results, nil
	}
	return web.Key.Use(guest.Context).RegisterSearch(guest.Context, web.SearchProvider{Name: spec.Name, Search: search})
}
