// Command cost-meter shows what the session on the screen has cost, in the status
// line and in a panel. Its row needs the grants panels and usage.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Budget float64 `json:"budget,omitzero" min:"0.01" doc:"The dollars that a session should stay under."`
}

var plugin = sdk.Plugin[config]{
	Name:     "cost-meter",
	Inject:   []string{"slots"},
	Defaults: config{Budget: 5},
	Setup: func(r *sdk.Registry, c config) error {
		sdk.Status(r, wire.StatusItem{Name: "cost", Panel: "cost", Usage: true}, c.status)
		sdk.Panel(r, wire.Panel{Name: "cost", Title: "Cost", Usage: true}, c.panel)
		sdk.Action(r, "budget", setBudget)
		return nil
	},
}

func init() { sdk.Serve(plugin) }

func main() {}

func (c config) budgetOf(ctx context.Context, session string) (float64, error) {
	own, err := sdk.Load[float64](ctx, session)
	return cmp.Or(own, c.Budget), err
}

// setBudget keeps a session's own budget. An empty field removes it.
func setBudget(ctx context.Context, call wire.ActionCall, form struct{ Budget *float64 }) (string, error) {
	if form.Budget != nil && *form.Budget <= 0 {
		return "", errors.New("a budget must be more than 0")
	}
	return "Saved.", sdk.Store(ctx, call.Session, form.Budget)
}

func (c config) status(ctx context.Context, scene wire.Scene) (status wire.StatusText, _ error) {
	if scene.Usage == nil || scene.Usage.Total.Cost == nil {
		return status, nil
	}
	budget, err := c.budgetOf(ctx, scene.Session)
	spent := scene.Usage.Total.Cost
	status.Text = fmt.Sprintf("%s of $%g", dollars(spent), budget)
	if *spent >= budget {
		status.Tone = "bad"
	} else if *spent >= 0.8*budget {
		status.Tone = "warn"
	}
	return status, err
}

func (c config) panel(ctx context.Context, scene wire.Scene) ([]wire.PanelBlock, error) {
	if scene.Usage == nil || scene.Usage.Total.InputTokens == 0 {
		return []wire.PanelBlock{{Markdown: "Nothing has been spent here yet."}}, nil
	}
	budget, err := c.budgetOf(ctx, scene.Session)
	total, turns := scene.Usage.Total, scene.Usage.Turns
	chart := &wire.Chart{Title: "The latest turns"}
	for _, turn := range turns[max(0, len(turns)-8):] {
		if turn.Cost != nil {
			point := wire.ChartPoint{Label: fmt.Sprint("Turn ", turn.Turn), Value: *turn.Cost, Text: dollars(turn.Cost)}
			chart.Points = append(chart.Points, point)
		}
	}
	tokens := []string{strconv.Itoa(total.InputTokens), strconv.Itoa(total.CachedTokens), strconv.Itoa(total.OutputTokens)}
	field := wire.FormField{
		Name: "budget", Label: "Budget for this session", Kind: wire.NumberField, Value: fmt.Sprint(budget),
	}
	return []wire.PanelBlock{
		{Markdown: fmt.Sprintf("This session has cost **%s** of $%g.", dollars(total.Cost), budget)},
		{Table: &wire.Table{Columns: []string{"Tokens in", "Cached", "Tokens out"}, Rows: [][]string{tokens}}},
		{Chart: chart},
		{Form: &wire.Form{Fields: []wire.FormField{field}, Submit: wire.Button{Label: "Set", Action: "budget"}}},
	}, err
}

func dollars(amount *float64) string {
	if amount == nil {
		return "an unknown part"
	}
	return fmt.Sprintf("$%.4f", *amount)
}
