// Command notes is a service that keeps short notes for other plugins, across
// sessions. The example remember uses it.
package main

import (
	"context"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/plugins-src/examples/notes/api"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Keep int `json:"keep,omitzero" min:"1" doc:"how many notes to keep; the oldest go first"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "notes",
		Defaults: config{Keep: 100},
		Setup: func(r *sdk.Registry, c config) error {
			sdk.Provide(r, api.Add, c.add)
			sdk.Provide(r, api.Find, find)
			return nil
		},
	})
}

func main() {}

func (c config) add(ctx context.Context, note string) (int, error) {
	notes, err := sdk.Update(ctx, "notes", func(notes *[]string) {
		*notes = append(*notes, note)
		*notes = (*notes)[max(0, len(*notes)-c.Keep):]
	})
	return len(notes), err
}

func find(ctx context.Context, text string) ([]string, error) {
	notes, err := sdk.Load[[]string](ctx, "notes")
	lacksText := func(note string) bool { return !strings.Contains(strings.ToLower(note), strings.ToLower(text)) }
	return slices.DeleteFunc(notes, lacksText), err
}
