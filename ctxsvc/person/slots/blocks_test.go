package slots

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func FuzzBlocks(f *testing.F) {
	f.Add(`[{"markdown": "\u001b[2Ja"}, {"table": {"columns": ["a"], "rows": [["\u202eb"]]}}]`)
	f.Add(`[{"chart": {"kind": "line", "title": "t", "points": [{"label": "a", "value": -1e308}]}}]`)
	f.Add(`[{"form": {"fields": [{"name": "a", "kind": "secret", "value": "v"}], "submit": {"action": "a"}}}, {"buttons": [{"action": "b"}]}]`)
	f.Fuzz(func(t *testing.T, data string) {
		given, err := jsonx.Decode[[]wire.PanelBlock]([]byte(data))
		if err != nil {
			return
		}
		blocks, _ := cleanBlocks(given, maxPanelBytes) // A refusal has nothing to show.
		for _, b := range blocks {
			for _, shown := range wordsOf(b) {
				require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202a}-\x{202e}]`, shown)
			}
		}
		// A card is cleaned again when it is read from the log, and must then look the same.
		made := cleanCard(Card{Plugin: "p", Blocks: given}, maxCardBytes)
		read := CardOf(map[string]any{"card": made})
		require.Equal(t, made.Problem, read.Problem)
		require.Equal(t, string(jsonx.Must(made.Blocks)), string(jsonx.Must(read.Blocks)))
	})
}

func wordsOf(b wire.PanelBlock) []string {
	words := []string{b.Markdown}
	for _, button := range buttonsOf(b) {
		words = append(words, button.Label)
	}
	switch {
	case b.Table != nil:
		words = append(words, b.Table.Columns...)
		for _, row := range b.Table.Rows {
			words = append(words, row...)
		}
	case b.Chart != nil:
		words = append(words, b.Chart.Title)
		for _, point := range b.Chart.Points {
			words = append(words, point.Label, point.Text)
		}
	case b.Form != nil:
		for _, field := range b.Form.Fields {
			words = append(words, field.Label, field.Hint, field.Placeholder)
		}
	}
	return words
}
