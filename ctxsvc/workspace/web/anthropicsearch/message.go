package anthropicsearch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func encode(model, query string) []byte {
	type object = map[string]any
	const task = "Search the web for the query below. Then say briefly what each useful page holds, citing it.\n\n"
	return jsonx.Must(object{
		"model":      model,
		"max_tokens": 4096,
		"messages":   []object{{"role": "user", "content": task + query}},
		"tools":      []object{{"type": "web_search_20250305", "name": "web_search", "max_uses": 2}},
	})
}

// reply leaves out the model's own words, which may name pages that no search found.
type reply struct {
	Content []struct {
		Type      string          `json:"type"`
		Content   json.RawMessage `json:"content"` // It is a list of hits, or an error.
		Citations []struct {
			URL       string `json:"url"`
			CitedText string `json:"cited_text"`
		} `json:"citations"`
	} `json:"content"`
	Usage struct {
		Input      int `json:"input_tokens"`
		Output     int `json:"output_tokens"`
		CacheRead  int `json:"cache_read_input_tokens"`
		CacheWrite int `json:"cache_creation_input_tokens"`
	} `json:"usage"`
}

// usage has a cost unless price is nil.
func (r reply) usage(price *llm.Price) llm.Usage {
	usage := llm.Usage{
		InputTokens: r.Usage.Input, OutputTokens: r.Usage.Output,
		CacheReadTokens: r.Usage.CacheRead, CacheWriteTokens: r.Usage.CacheWrite,
	}
	if price != nil {
		usage.Cost = new(price.Of(usage))
	}
	return usage
}

type hit struct {
	Type    string `json:"type"`
	URL     string `json:"url"`
	Title   string `json:"title"`
	PageAge string `json:"page_age"`
}

func (r reply) results() ([]web.Result, error) {
	var results []web.Result
	failure, searched := errors.New("the provider ran no search"), false
	for _, block := range r.Content {
		if block.Type != "web_search_tool_result" {
			continue
		}
		hits, err := jsonx.Decode[[]hit](block.Content)
		isError := func(h hit) bool { return h.Type == "web_search_tool_result_error" }
		if err != nil || slices.ContainsFunc(hits, isError) {
			failure = fmt.Errorf("the provider reported %.300s", block.Content)
			continue
		}
		searched = true
		for _, h := range hits {
			if h.URL != "" && !slices.ContainsFunc(results, func(r web.Result) bool { return r.URL == h.URL }) {
				result := web.Result{URL: h.URL, Title: h.Title, Age: h.PageAge, Snippet: r.quotes(h.URL)}
				results = append(results, result)
			}
		}
	}
	if !searched {
		return nil, failure
	}
	return results, nil
}

// quotes joins what the reply cites of a page. The page's own text comes encrypted.
func (r reply) quotes(url string) string {
	var quotes []string
	for _, block := range r.Content {
		for _, citation := range block.Citations {
			if citation.URL == url && !slices.Contains(quotes, citation.CitedText) {
				quotes = append(quotes, citation.CitedText)
			}
		}
	}
	return strings.Join(quotes, " … ")
}
