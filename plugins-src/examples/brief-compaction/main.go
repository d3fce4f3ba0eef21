// Command brief-compaction is a strategy of compaction that asks no model, so it is instant and costs nothing.
// It keeps what people wrote word for word, and one line for each reply and tool call.
package main

import (
	"context"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	LineLength int `json:"lineLength,omitzero" min:"1" doc:"how many characters to keep of each reply and tool call"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{Name: "brief-compaction", Defaults: config{LineLength: 200}, Setup: setup})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	sdk.Register(r, wire.ProvideCompaction, wire.CompactionStrategy{}, c.summarize)
	return nil
}

func (c config) summarize(_ context.Context, request wire.CompactionRequest) (wire.Checkpoint, error) {
	var lines []string
	for _, m := range request.Messages {
		switch {
		case m.Source.Plugin == "compact":
			lines = append(lines, earlierNotes(m.Text()))
		case m.IsPrompt():
			lines = append(lines, "The user wrote: "+m.Text())
		case m.Role == wire.AssistantRole:
			lines = append(lines, c.describeReply(m)...)
		}
	}
	notes := strings.Join(lines, "\n")
	if tokens := len(notes) / 4; tokens > request.Tokens/2 {
		return wire.Checkpoint{}, nil // This would free too little room, so the model writes the summary.
	}
	return wire.Checkpoint{Text: notes}, nil
}

func (c config) describeReply(m *wire.Message) (lines []string) {
	for _, block := range m.Content {
		switch block.Type {
		case wire.TextBlock:
			lines = append(lines, "You said: "+c.shorten(block.Text))
		case wire.ToolCallBlock:
			lines = append(lines, "You called "+block.Name+": "+c.shorten(block.Arguments))
		}
	}
	return lines
}

func (c config) shorten(text string) string {
	kept, rest := sdk.Cut(text, c.LineLength)
	if kept = strings.ReplaceAll(kept, "\n", " "); rest != "" {
		return kept + "…"
	}
	return kept
}

// earlierNotes takes an earlier checkpoint out of the words that dsh puts around it.
func earlierNotes(text string) string {
	_, notes, _ := strings.Cut(text, "<compacted-summary>\n")
	return strings.TrimSuffix(notes, "\n</compacted-summary>")
}
