// Package spillpolicy shows a model only the two ends of a long tool result, and saves the whole.
package spillpolicy

import (
	"context"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	MaxInlineBytes *int `json:"maxInlineBytes,omitzero" min:"0" doc:"the longest result that is shown whole; without it, all are"`
}

// Plugin reviews results after every other listener.
func Plugin() plugin.Definition {
	return plugin.Define("spill-policy", config{}, func(c *cordis.Context, config config) error {
		if config.MaxInlineBytes == nil {
			return nil
		}
		if err := spill.LimitKey.Provide(c, *config.MaxInlineBytes); err != nil {
			return err
		}
		cutLong := func(ctx context.Context, o tools.Outcome, next cordis.Next[tools.Review]) (tools.Review, error) {
			review, err := next(ctx)
			text := o.Result.Text
			if review.Text != nil {
				text = *review.Text
			}
			notForModel := o.Call.Parent != nil || o.Call.Agent == nil
			replaced := review.Block != "" || review.Value != nil
			// Spilling a read would only send the model to read again.
			exempt := o.Call.Name == "read" || notForModel || replaced
			if err == nil && !exempt && len(text) > *config.MaxInlineBytes {
				review.Text = new(shorten(ctx, c, o.Call, text, *config.MaxInlineBytes))
			}
			return review, err
		}
		return tools.PostExecute.On(c, cutLong, cordis.Prepend)
	})
}

// shorten returns text as it is if some of it would be lost.
func shorten(ctx context.Context, c *cordis.Context, call *tools.Call, text string, limit int) string {
	store := world.Of(c, call.Agent).Spill
	if store == nil {
		return text
	}
	directions, err := spill.Save(ctx, store, call.Agent, call.Name+".txt", text)
	if err != nil {
		c.Logger().Warn("cannot save a long tool result, so it is sent whole", "tool", call.Name, "error", err)
		return text
	}
	const gap = "\n[...]\n"
	notice := func(omitted int) string {
		return fmt.Sprintf("\n\n(Omitted %d bytes. %s)", omitted, directions)
	}
	room := limit - len(gap) - len(notice(len(text)))
	if room < 0 {
		return text
	}
	// A character that the cut splits is dropped.
	head, tail := strings.ToValidUTF8(text[:room-room/2], ""), strings.ToValidUTF8(text[len(text)-room/2:], "")
	return head + gap + tail + notice(len(text)-len(head)-len(tail))
}
