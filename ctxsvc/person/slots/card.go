package slots

import (
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Card is how the result of a tool call shows. It is logged with the result, so it outlasts its plugin.
type Card struct {
	Plugin  string            `json:"plugin"`
	Blocks  []wire.PanelBlock `json:"blocks,omitzero"`
	Problem string            `json:"problem,omitzero"` // why there are no blocks
}

// WithCard returns the Meta of a result that shows as blocks. It needs no service. Blocks
// that cannot be drawn do not fail the call, which has taken effect.
func WithCard(c *cordis.Context, blocks []wire.PanelBlock) (meta any) {
	return map[string]any{"card": cleanCard(Card{Plugin: c.Instance().Name(), Blocks: blocks}, maxCardBytes)}
}

// CardOf returns the card in a logged result's Meta, or nil.
func CardOf(meta any) *Card {
	fields, _ := meta.(map[string]any)
	if fields["card"] == nil {
		return nil
	}
	card, err := jsonx.Decode[Card](jsonx.Must(fields["card"]))
	if err != nil || card.Plugin == "" {
		return nil
	}
	// A log may have come from anywhere. Filling in defaults has made the card larger than it was given.
	return new(cleanCard(card, 4*maxCardBytes))
}

func cleanCard(card Card, maxBytes int) Card {
	clean := Card{Plugin: label(card.Plugin), Problem: sentence(card.Problem)}
	blocks, err := cleanBlocks(card.Blocks, maxBytes)
	switch {
	case err != nil:
		clean.Problem = sentence(err.Error())
	case slices.ContainsFunc(blocks, func(b wire.PanelBlock) bool { return len(buttonsOf(b)) > 0 }):
		clean.Problem = "a card cannot have forms or buttons"
	default:
		clean.Blocks = blocks
	}
	return clean
}
