package chat

import (
	"cmp"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

type usage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	Total         int `json:"total_tokens"`
	CacheHit      int `json:"prompt_cache_hit_tokens"` // DeepSeek uses this name.
	Cached        int `json:"cached_tokens"`           // Moonshot uses this one.
	Cost          any `json:"cost"`
	PromptDetails struct {
		Cached  *int `json:"cached_tokens"`
		Written int  `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// counts has no negative count, which would give tokens back to a budget.
func (u *usage) counts(habits Habits) *llm.Usage {
	cached := max(*cmp.Or(u.PromptDetails.Cached, new(cmp.Or(u.CacheHit, u.Cached))), 0)
	written := max(u.PromptDetails.Written, 0)
	prompt := max(u.Prompt, cached+written)
	counts := &llm.Usage{
		InputTokens: prompt - cached - written,
		// xAI and Gemini count reasoning in the total, but not in the completion.
		OutputTokens:     max(u.Completion, u.Total-prompt, 0),
		CacheReadTokens:  cached,
		CacheWriteTokens: written,
		ReasoningTokens:  max(u.CompletionDetails.Reasoning, 0),
	}
	if cost, ok := u.Cost.(float64); ok && cost > 0 && habits.ReportsCost {
		counts.Cost = &cost
	}
	return counts
}
