// Command searxng answers web_search from a SearXNG server that has the format json enabled.
// Its row needs the grants search and http:HOST.
package main

import (
	"context"
	"fmt"
	"net/url"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	BaseURL string `json:"baseURL" doc:"such as http://localhost:8080"`
}

type page struct {
	Results []struct{ URL, Title, Content string }
}

func init() {
	sdk.Serve(sdk.Plugin[config]{Name: "searxng", Inject: []string{"web"}, Setup: setup})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	if server, err := url.Parse(c.BaseURL); err == nil && server.Host != "" {
		sdk.Want(r, "http:"+server.Host)
	}
	sdk.Register(r, wire.ProvideSearch, wire.Named{Name: "searxng"}, c.search)
	return nil
}

func (c config) search(ctx context.Context, query string) (results []wire.SearchResult, _ error) {
	request := wire.HTTPRequest{URL: c.BaseURL + "/search?format=json&q=" + url.QueryEscape(query)}
	response, err := sdk.Call(ctx, wire.Fetch, request)
	if err != nil {
		return nil, err
	}
	if response.Status != 200 {
		return nil, fmt.Errorf("SearXNG answered HTTP %d", response.Status)
	}
	found, err := sdk.Decode[page](response.Body)
	for _, result := range found.Results {
		results = append(results, wire.SearchResult{URL: result.URL, Title: result.Title, Snippet: result.Content})
	}
	return results, err
}
