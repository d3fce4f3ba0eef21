package compaction

import (
	"fmt"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// PrunerKey is the service that shortens tool results. Compaction works without it.
const PrunerKey cordis.Key[Pruner] = "toolResultPruner"

const marker = "\n\n[... the middle was pruned ...]\n\n"

// Pruner is the config of pruning. It counts code points.
type Pruner struct {
	ThresholdChars int `json:"thresholdChars,omitempty" min:"1" doc:"a longer tool result is pruned"`
	HeadChars      int `json:"headChars,omitempty" min:"0" doc:"how much of its start is kept"`
	TailChars      int `json:"tailChars,omitempty" min:"0" doc:"how much of its end is kept"`
}

// PrunerPlugin provides [PrunerKey].
func PrunerPlugin() plugin.Definition {
	defaults := Pruner{ThresholdChars: 8192, HeadChars: 4096, TailChars: 1024}
	return plugin.Define("compaction-tool-result-pruner", defaults, PrunerKey.Provide)
}

// Validate implements [plugin.Validator].
func (p Pruner) Validate() error {
	if p.ThresholdChars-p.HeadChars < len(marker) || p.ThresholdChars-p.HeadChars-len(marker) < p.TailChars {
		problem := fmt.Sprintf("must have room for headChars, tailChars and a marker of %d characters", len(marker))
		return schema.Violations{{Path: schema.Path{"thresholdChars"}, Problem: problem}}
	}
	return nil
}

// halved returns a pruner that keeps half as much, unless that would leave nothing of use.
func (p Pruner) halved() (_ Pruner, ok bool) {
	const leastChars = 250
	head, tail := p.HeadChars/2, p.TailChars/2
	return Pruner{head + len(marker) + tail, head, tail}, head+tail >= leastChars
}

// Prune takes the middle out of each long tool result that the model can see.
func (p Pruner) Prune(s *session.Session) error {
	return s.Update(func(tx *session.Tx) error {
		for _, node := range tx.Surface().Nodes {
			if !node.Message.IsToolResult() {
				continue
			}
			if content := p.shorten(node.Message.Content[0].Content); content != nil {
				if err := replaceResult(tx, node, content); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func replaceResult(tx *session.Tx, node session.Node, content []llm.Block) error {
	result, err := session.ToolResult.Read(tx.Events()[node.Seq])
	if err != nil || result.Message == nil {
		return err
	}
	result.Message.Content[0].Content = content
	shadow := shadowOf([]session.Node{node}, meter.EstimateMessage(node.Message))
	if _, err = Pruned.Add(tx, shadow); err == nil {
		_, err = session.ToolResult.Replace(tx, result, node.Seq, node.Seq, shadow.Seqs)
	}
	return err
}

// shorten returns nil for content that is short enough.
func (p Pruner) shorten(content []llm.Block) (kept []llm.Block) {
	length := utf8.RuneCountInString(llm.Join(content, llm.Text))
	if length <= p.ThresholdChars {
		return nil
	}
	from, to := p.HeadChars, length-p.TailChars // This goes, counted from the start of the block at hand.
	for _, block := range content {
		if block.Type != llm.Text {
			kept = append(kept, block)
			continue
		}
		runes := []rune(block.Text)
		within := func(at int) int { return min(max(at, 0), len(runes)) }
		block.Text = string(runes[:within(from)])
		if 0 <= from && from < len(runes) {
			block.Text += marker
		}
		block.Text += string(runes[within(to):])
		if block.Text != "" {
			kept = append(kept, block)
		}
		from, to = from-len(runes), to-len(runes)
	}
	return kept
}
