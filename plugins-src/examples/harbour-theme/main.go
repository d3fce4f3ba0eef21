// Command harbour-theme offers a theme of sand and sea, for the browser app and the chat. It needs no grant.
package main

import (
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	DarkAccent string `json:"darkAccent,omitzero" doc:"The accent on a dark screen, as #rrggbb."`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "harbour-theme",
		Inject:   []string{"slots"},
		Defaults: config{DarkAccent: "#5fc9c2"},
		Setup:    setup,
	})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	sdk.Theme(r, wire.Theme{
		Name:  "harbour",
		Title: "Harbour",
		Light: &wire.Palette{
			Page: "#fdfaf3", Surface: "#f3edde", Text: "#22313a", Muted: "#5f6b70",
			Accent: "#0b6e75", Good: "#38702a", Warn: "#8f5a00", Bad: "#b5372b",
		},
		Dark: &wire.Palette{
			Page: "#0f1e27", Surface: "#162a35", Text: "#e3e0d5", Muted: "#8fa3ab",
			Accent: c.DarkAccent, Good: "#9ccc7a", Warn: "#e8b962", Bad: "#f28b7d",
		},
	})
	return nil
}
