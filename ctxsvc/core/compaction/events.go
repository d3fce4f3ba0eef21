package compaction

import (
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// The events of a compaction. A summary or a pruning comes directly before the
// message that takes the place of its range.
const (
	// Started begins a compaction.
	Started session.Type[Run] = "compaction/start"
	// Ended ends one.
	Ended session.Type[Run] = "compaction/end"
	// Summarized logs a summary, and the range that it replaces.
	Summarized session.Type[Summary] = "compaction/summary"
	// Pruned logs the range of a pruning.
	Pruned session.Type[Shadow] = "compaction/prune"
)

// Run is one attempt at a summary.
type Run struct {
	ID        string `json:"compactionId"`
	CommandID string `json:"sourceCommandId,omitzero"`
	Turn      *int   `json:"turn" nullable:"true" doc:"null between turns"`
	Error     string `json:"error,omitzero"`
}

// Shadow is the messages that a replacement hides.
type Shadow struct {
	Range struct {
		Start int `json:"start"`
		End   int `json:"end"`
	} `json:"shadowedRange"`
	Seqs   []int `json:"shadowedSeqs"`
	Tokens int   `json:"shadowedTokenCount"`
}

func shadowOf(nodes []session.Node, tokens int) Shadow {
	shadow := Shadow{Tokens: tokens}
	for _, node := range nodes {
		shadow.Seqs = append(shadow.Seqs, node.Seq)
	}
	shadow.Range.Start, shadow.Range.End = nodes[0].Seq, nodes[len(nodes)-1].Seq
	return shadow
}

// Summary is what a model wrote in the place of some messages.
type Summary struct {
	ID        string      `json:"compactionId"`
	CommandID string      `json:"sourceCommandId,omitzero"`
	Summary   []llm.Block `json:"summary"`
	Shadow
	Provider  string     `json:"provider"`
	Model     string     `json:"model"`
	MaxTokens int        `json:"maxTokens,omitzero"`
	Usage     *llm.Usage `json:"usage,omitzero"`
}
