package draw

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

const (
	cardLines = 24
	barWidth  = 40
	curveRows = 4
)

// PluginMark says whose something is.
func PluginMark(plugin string) string { return "plugin " + plugin }

// StatusItems returns one line for plugins' status items, or none.
func (p *Painter) StatusItems(items []slots.ShownStatus) []string {
	if len(items) == 0 {
		return nil
	}
	tones := map[string]Style{"good": Green, "warn": Yellow, "bad": Red}
	var parts []string
	for _, item := range items {
		words := tones[item.Tone].Paint(item.Text)
		if item.Problem.Text != "" {
			words = Cut(Red.Paint("failed: "+item.Problem.Text), 48)
		}
		parts = append(parts, Faint.Paint("["+item.Plugin+"] ")+words)
	}
	return []string{Cut("  "+strings.Join(parts, "  "), p.Width)}
}

// Framed puts an edge beside every line, so that none can pass for one of dsh's own. Owner says
// whose the lines are, and is never cut. Last ends the frame.
func Framed(title, owner string, lines []string, last string, width int) []string {
	head := Faint.Paint(owner)
	if title != "" {
		head = Cut(Bold.Paint(title), width-5-Width(owner)) + Faint.Paint(" · "+owner)
	}
	framed := []string{Cut(Faint.Paint("╭ ")+head, width)}
	for _, line := range lines {
		framed = append(framed, Cut(Faint.Paint("│ ")+line, width))
	}
	return append(framed, Cut(Faint.Paint(strings.TrimSpace("╰ "+last)), width))
}

// Card draws a tool's card, or with whole unset, no more of it than fits in a window.
func (p *Painter) Card(card *slots.Card, whole bool) []string {
	var lines []string
	if card.Problem != "" {
		lines = Red.Wrap("Its card cannot be shown: "+card.Problem, p.Width-4)
	}
	for _, b := range card.Blocks {
		lines = Stack(lines, p.Block(b, p.Width-4))
	}
	if !whole {
		lines = elide(lines, cardLines, showAll)
	}
	return Hang("  ", Framed("", PluginMark(card.Plugin), lines, "", p.Width-2))
}

// Stack puts more below lines, with a blank line between them.
func Stack(lines, more []string) []string {
	if len(lines) > 0 && len(more) > 0 {
		lines = append(lines, "")
	}
	return append(lines, more...)
}

// Block draws a plugin's Markdown, table or chart within a width.
func (p *Painter) Block(b wire.PanelBlock, width int) (lines []string) {
	if b.Chart != nil {
		return chart(b.Chart, width)
	}
	for _, line := range blocks(p.parser.Block(b), min(width, proseWidth), true) {
		lines = append(lines, strings.Split(ansi.Hardwrap(line, width, true), "\n")...)
	}
	return lines
}

func chart(c *wire.Chart, width int) (lines []string) {
	if len(c.Points) == 0 {
		return nil
	}
	if c.Title != "" {
		lines = Bold.Wrap(c.Title, width)
	}
	if c.Kind == "line" {
		return append(lines, curve(c.Points, width)...)
	}
	return append(lines, bars(c.Points, width)...)
}

func byValue(a, b wire.ChartPoint) int { return cmp.Compare(a.Value, b.Value) }

// Pad cuts or fills a line that has been painted to width columns.
func Pad(line string, width int) string {
	line = Cut(line, width)
	return line + strings.Repeat(" ", max(0, width-ansi.StringWidth(line)))
}

func bars(points []wire.ChartPoint, width int) (lines []string) {
	labels, texts := 0, 0
	for _, point := range points {
		labels, texts = max(labels, min(Width(point.Label), width/3)), max(texts, min(Width(point.Text), width/4))
	}
	room := max(1, min(barWidth, width-labels-texts-3))
	highest := cmp.Or(slices.MaxFunc(points, byValue).Value, 1)
	ends := []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}
	for _, point := range points {
		eighths := max(1, int(point.Value/highest*float64(8*room)))
		bar := Cyan.Paint(strings.Repeat("█", eighths/8) + ends[eighths%8])
		lines = append(lines, Pad(Faint.Paint(point.Label), labels)+"  "+bar+" "+Plain.Paint(point.Text))
	}
	return lines
}

// curve draws a column or more for each point. Points that share a column show as their highest.
func curve(points []wire.ChartPoint, width int) (lines []string) {
	lowest, highest := slices.MinFunc(points, byValue), slices.MaxFunc(points, byValue)
	scale := min(max(Width(lowest.Text), Width(highest.Text)), width/4)
	room := max(1, min(width-scale-1, max(barWidth, len(points))))
	room = min(room, len(points)*max(1, room/len(points)))
	levels := []rune(" ▁▂▃▄▅▆▇█")
	for row := curveRows - 1; row >= 0; row-- {
		columns := make([]rune, room)
		for x := range columns {
			from := x * len(points) / room
			value := slices.MaxFunc(points[from:max(from+1, (x+1)*len(points)/room)], byValue).Value
			share := (value/2 - lowest.Value/2) / cmp.Or(highest.Value/2-lowest.Value/2, 1) // Halves cannot overflow.
			columns[x] = levels[min(max(1+int(share*(8*curveRows-1))-8*row, 0), 8)]
		}
		mark := map[int]string{curveRows - 1: highest.Text, 0: lowest.Text}[row]
		lines = append(lines, Pad(Faint.Paint(mark), scale)+" "+Cyan.Paint(string(columns)))
	}
	first, last := points[0].Label, points[len(points)-1].Label+": "+points[len(points)-1].Text
	gap := strings.Repeat(" ", max(2, room-Width(first)-Width(last)))
	return append(lines, strings.Repeat(" ", scale+1)+Faint.Paint(first+gap+last))
}
