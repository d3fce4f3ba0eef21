// Command board is a guest that uses every slot, for the tests of the front ends.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Heading string   `json:"heading,omitzero" doc:"What the board is called."`
	Limit   int      `json:"limit,omitzero" min:"1" doc:"How many tasks it holds."`
	Sorted  bool     `json:"sorted,omitzero"`
	Shape   string   `json:"shape,omitzero" enum:"bar,line"`
	Pin     string   `json:"pin,omitzero" format:"password" doc:"Unlocks the board."`
	Labels  []string `json:"labels,omitzero"`
}

type task struct {
	Title  string  `json:"title"`
	Hours  float64 `json:"hours,omitzero"`
	Urgent bool    `json:"urgent,omitzero"`
	Size   string  `json:"size,omitzero"`
}

// Card implements [sdk.Carded].
func (t task) Card() []wire.PanelBlock {
	return []wire.PanelBlock{{Markdown: "Added **" + t.Title + "**"}, {Table: table([]task{t})}}
}

const page = `<!doctype html>
<h2>%s</h2>
<p id="count"></p>
<script>
  const show = async () => {
    count.textContent = 'Tasks: ' + await dsh.call('count')
    parent.postMessage(count.textContent, '*') // A test cannot look into the frame.
  }
  addEventListener('dsh-refresh', show)
  show()
</script>`

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name: "board", Inject: []string{"slots", "tools"}, Defaults: config{Heading: "Sprint", Limit: 9}, Setup: setup,
	})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	sdk.Status(r, wire.StatusItem{Name: "open", Panel: "tasks"}, func(ctx context.Context, _ wire.Scene) (wire.StatusText, error) {
		tasks, err := sdk.Load[[]task](ctx, "tasks")
		return wire.StatusText{Text: fmt.Sprintf("%s: %d open", c.Heading, len(tasks)), Tone: "good"}, err
	})
	sdk.Panel(r, wire.Panel{Name: "tasks", Title: "Tasks"}, c.draw)
	sdk.Panel(r, wire.Panel{Name: "broken", Title: "Broken"}, func(context.Context, wire.Scene) ([]wire.PanelBlock, error) {
		return nil, errors.New("the board fell over")
	})
	sdk.Action(r, "add", func(ctx context.Context, _ wire.ActionCall, t task) (string, error) {
		_, err := add(ctx, t)
		return "Added " + t.Title, err
	})
	sdk.Action(r, "quick", func(ctx context.Context, call wire.ActionCall, _ struct{}) (string, error) {
		_, err := add(ctx, task{Title: call.Value, Hours: 1})
		return "Noted", err
	})
	sdk.Tool(r, wire.Tool{Name: "add_task", Description: "Add a task."}, add)
	sdk.Page(r, wire.FramedPage{Name: "wall", Title: "Wall", HTML: fmt.Sprintf(page, c.Heading)},
		func(ctx context.Context, _ string) (int, error) {
			tasks, err := sdk.Load[[]task](ctx, "tasks")
			return len(tasks), err
		})
	sdk.Theme(r, wire.Theme{Name: "night", Title: "Night", Dark: &wire.Palette{
		Page: "#0f1e27", Surface: "#162a35", Text: "#e3e0d5", Muted: "#8fa3ab",
		Accent: "#5fc9c2", Good: "#9ccc7a", Warn: "#e8b962", Bad: "#f28b7d",
	}})
	return nil
}

func add(ctx context.Context, t task) (task, error) {
	if t.Title == "nothing" {
		return t, errors.New("that is no task")
	}
	if _, err := sdk.Update(ctx, "tasks", func(tasks *[]task) { *tasks = append(*tasks, t) }); err != nil {
		return t, err
	}
	return t, sdk.Refresh(ctx)
}

func table(tasks []task) *wire.Table {
	table := &wire.Table{Columns: []string{"Task", "Size", "Urgent", "Hours"}}
	for _, t := range tasks {
		table.Rows = append(table.Rows, []string{t.Title, t.Size, fmt.Sprint(t.Urgent), fmt.Sprint(t.Hours)})
	}
	return table
}

func (c config) draw(ctx context.Context, _ wire.Scene) ([]wire.PanelBlock, error) {
	tasks, err := sdk.Load[[]task](ctx, "tasks")
	chart := &wire.Chart{Title: "Hours", Kind: c.Shape}
	for t := range slices.Values(tasks) {
		chart.Points = append(chart.Points, wire.ChartPoint{Label: t.Title, Value: t.Hours})
	}
	return []wire.PanelBlock{
		{Markdown: "**" + c.Heading + "** <img src=x onerror=alert(1)> \x1b]0;title\a"},
		{Table: table(tasks)},
		{Chart: chart},
		{Form: &wire.Form{Submit: wire.Button{Label: "Add", Action: "add"}, Fields: []wire.FormField{
			{Name: "title", Label: "Title", Required: true, Hint: "What is to be done."},
			{Name: "hours", Label: "Hours", Kind: wire.NumberField, Value: "2"},
			{Name: "size", Label: "Size", Kind: wire.ChoiceField, Options: []string{"small", "large"}, Value: "small"},
			{Name: "urgent", Label: "Urgent", Kind: wire.CheckboxField},
		}}},
		{Buttons: []wire.Button{{Label: "Tea", Action: "quick", Value: "Tea"}, {Label: "Lunch", Action: "quick", Value: "Lunch"}}},
	}, err
}
