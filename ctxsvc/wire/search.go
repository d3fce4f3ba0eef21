package wire

import "github.com/dsh-go/dsh/runtime/abi"

// ProvideSearch makes the plugin a provider for the tool web_search. It is called with each query.
//
// Service: web. Grant: search.
const ProvideSearch abi.Hook[Named, string, []SearchResult] = "web.provideSearch"

// SearchResult is a page that a search found.
type SearchResult struct {
	URL     string `json:"url"`
	Title   string `json:"title,omitzero"`
	Snippet string `json:"snippet,omitzero"`
	Age     string `json:"age,omitzero" doc:"when the page was last changed"`
}
