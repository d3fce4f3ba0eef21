package slots

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/schema"
)

// A panel or card past one of these limits is refused.
const (
	maxPanelBytes = 64 << 10
	maxCardBytes  = 32 << 10
	maxBlocks     = 64
	maxColumns    = 12
	maxRows       = 500
	maxPoints     = 200
	maxControls   = 32 // the fields of one form, or the buttons of one row
)

// A text past one of these limits is cut.
const (
	labelChars    = 60
	sentenceChars = 300
)

func label(s string) string    { return text.Line(s, labelChars) }
func sentence(s string) string { return text.Line(s, sentenceChars) }

func cleanStatus(status wire.StatusText) wire.StatusText {
	if !slices.Contains([]string{"good", "warn", "bad"}, status.Tone) {
		status.Tone = ""
	}
	status.Text = label(status.Text)
	return status
}

// cleanError keeps a plugin from speaking in dsh's own words, which front ends choose by an error's code.
func cleanError(err error) error {
	if err == nil {
		return nil
	}
	return fault.Code("SLOT_FAILED").Errorf("%s", sentence(err.Error()))
}

// cleanBlocks returns a copy that a front end can draw as it is, or says what is wrong.
func cleanBlocks(given []wire.PanelBlock, maxBytes int) (blocks []wire.PanelBlock, _ error) {
	data, err := jsonx.Marshal(given)
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", maxBytes>>10)
	case len(given) > maxBlocks:
		return nil, fmt.Errorf("it has more than %d blocks", maxBlocks)
	}
	if err := schema.For[[]wire.PanelBlock]().Decode(data, &blocks, "blocks"); err != nil {
		return nil, err
	}
	for i := range blocks {
		if err := cleanBlock(&blocks[i]); err != nil {
			return nil, fmt.Errorf("blocks[%d]: %w", i, err)
		}
	}
	return blocks, checkButtonsDiffer(blocks)
}

func cleanBlock(b *wire.PanelBlock) error {
	has := []bool{b.Markdown != "", b.Table != nil, b.Chart != nil, b.Form != nil, len(b.Buttons) > 0}
	if first := slices.Index(has, true); first >= 0 && slices.Contains(has[first+1:], true) {
		return errors.New("a block has only one of markdown, table, chart, form and buttons")
	}
	b.Markdown = text.Inert(b.Markdown)
	switch {
	case b.Table != nil:
		return cleanTable(b.Table)
	case b.Chart != nil:
		return cleanChart(b.Chart)
	case b.Form != nil:
		return cleanForm(b.Form)
	case len(b.Buttons) > maxControls:
		return fmt.Errorf("a block has at most %d buttons", maxControls)
	}
	for i := range b.Buttons {
		cleanButton(&b.Buttons[i])
	}
	return nil
}

func cleanButton(button *wire.Button) {
	button.Label = label(cmp.Or(button.Label, button.Action))
}

func cleanTable(table *wire.Table) error {
	if len(table.Columns) == 0 || len(table.Columns) > maxColumns || len(table.Rows) > maxRows {
		return fmt.Errorf("a table has 1 to %d columns and at most %d rows", maxColumns, maxRows)
	}
	for _, row := range append([][]string{table.Columns}, table.Rows...) {
		if len(row) != len(table.Columns) {
			return fmt.Errorf("a row has %d cells, and the table has %d columns", len(row), len(table.Columns))
		}
		for i := range row {
			row[i] = sentence(row[i])
		}
	}
	return nil
}

func cleanChart(chart *wire.Chart) error {
	if len(chart.Points) > maxPoints {
		return fmt.Errorf("a chart has at most %d points", maxPoints)
	}
	chart.Title, chart.Kind = label(chart.Title), cmp.Or(chart.Kind, "bar")
	for i := range chart.Points {
		point := &chart.Points[i]
		if point.Value < 0 && chart.Kind == "bar" {
			return errors.New("a bar cannot be negative: use a line chart")
		}
		point.Label, point.Text = label(point.Label), label(cmp.Or(point.Text, fmt.Sprintf("%.10g", point.Value)))
	}
	return nil
}

func cleanForm(form *wire.Form) error {
	if len(form.Fields) > maxControls {
		return fmt.Errorf("a form has at most %d fields", maxControls)
	}
	cleanButton(&form.Submit)
	seen := map[string]bool{}
	for i := range form.Fields {
		field := &form.Fields[i]
		if field.Name == "" || seen[field.Name] {
			return errors.New("each field needs a name of its own")
		}
		seen[field.Name] = true
		CleanField(field)
	}
	return nil
}

// CleanField fills in a field's defaults, and makes its words inert. Its value and
// options stay as they are, since they go back to the plugin.
func CleanField(field *wire.FormField) {
	field.Kind, field.Label = cmp.Or(field.Kind, wire.TextField), label(cmp.Or(field.Label, field.Name))
	field.Hint, field.Placeholder = sentence(field.Hint), label(field.Placeholder)
	if field.Kind == wire.SecretField {
		field.Value = ""
	}
}

// checkButtonsDiffer lets a press find its form by the action and value alone.
func checkButtonsDiffer(blocks []wire.PanelBlock) error {
	seen := map[[2]string]bool{}
	for _, b := range blocks {
		for _, button := range buttonsOf(b) {
			key := [2]string{button.Action, button.Value}
			if seen[key] {
				return fmt.Errorf("two buttons have the action %q and the value %q", button.Action, button.Value)
			}
			seen[key] = true
		}
	}
	return nil
}

func buttonsOf(b wire.PanelBlock) []wire.Button {
	if b.Form != nil {
		return []wire.Button{b.Form.Submit}
	}
	return b.Buttons
}
