package compaction

import (
	"fmt"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/compaction/meter"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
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
	return plugin.Define("compaction-tool-result-pruner", Pruner{8192, 4096, 1024}, PrunerKey.Provide)
}

// Validate implements [plugin.Validator].
func (p Pruner) Validate() error {
	if p.ThresholdChars-p.HeadChars < len(marker) || p.ThresholdChars-p.HeadChars-len(marker) < p.TailChars {
		problem := fmt.Sprintf("must have room for headChars, tailChars and a marker of %d characters", len(marker))
		return schema.Violations{{Path: schema.Path{"thresholdChars"}, Problem: problem}}
	}
	return nil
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
	from, to := p.HeadChars, length-p.TailChars // what goes, counted from the start of each block
	for _, block := range content {
		if block.Type == llm.Text {
			runes, middle := []rune(block.Text), ""
			if 0 <= from && from < len(runes) {
				middle = marker
			}
			block.Text = string(runes[:min(max(from, 0), len(runes))]) + middle + string(runes[min(max(to, 0), len(runes)):])
			if from, to = from-len(runes), to-len(runes); block.Text == "" {
				continue
			}
		}
		kept = append(kept, block)
	}
	return kept
}
