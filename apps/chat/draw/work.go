package draw

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/person/todo"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// Spinner returns the mark of work that is going on.
func Spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return Cyan.Paint(string(frames[now.UnixMilli()/100%int64(len(frames))]))
}

// Elapsed says how long it is from one Unix millisecond to another.
func Elapsed(from, to int64) string {
	return (time.Duration(max(0, to-from)) * time.Millisecond).Truncate(time.Second).String()
}

// Todos draws at most limit tasks, from just before the first that is not done.
func (p *Painter) Todos(todos []todo.Item, limit int) (lines []string) {
	for len(todos) > limit && todos[0].Status == "completed" && todos[1].Status == "completed" {
		todos = todos[1:]
	}
	for i, task := range todos {
		if i == limit {
			return append(lines, Faint.Paint(fmt.Sprintf("  … %d more", len(todos)-limit)))
		}
		line := "☐ " + Plain.Paint(task.Content)
		switch task.Status {
		case "completed":
			line = Faint.Paint("☑ " + task.Content)
		case "in_progress":
			line = Cyan.And(Bold).Paint("☐ " + task.Content)
		}
		lines = append(lines, Cut("  "+line, p.Width))
	}
	return lines
}

// Run draws a workflow or a loop, with its last limit entries.
func (p *Painter) Run(run *transcript.Run, limit int, now time.Time) []string {
	kind := "workflow "
	if run.Loop {
		kind = "loop "
	}
	facts := []string{run.State}
	if tally := run.Tally; !run.Loop && tally.Total > 0 {
		facts = append(facts, fmt.Sprintf("%d of %d done", tally.Done, tally.Total))
	}
	facts = append(facts, Elapsed(run.Start, cmp.Or(run.End, now.UnixMilli())))
	if run.Tokens > 0 {
		facts = append(facts, Count(run.Tokens)+" tokens")
	}
	title := outcomeMark(run.State, now) + " " + Bold.Paint(kind+run.Name) + Faint.Paint(" · "+Join(facts...))
	lines := []string{Cut(title, p.Width)}
	if earlier := len(run.Entries) - limit; earlier > 0 {
		lines = append(lines, Faint.Paint(fmt.Sprintf("  … %d earlier", earlier)))
	}
	for _, entry := range run.Entries[max(0, len(run.Entries)-limit):] {
		lines = append(lines, Cut("  "+runEntry(entry, now), p.Width))
	}
	if run.Error != "" {
		lines = append(lines, Hang("  ", Red.Wrap(run.Error, p.Width-2))...)
	}
	return lines
}

func runEntry(entry transcript.Entry, now time.Time) string {
	switch entry.Kind {
	case "phase":
		return Bold.Paint(cmp.Or(entry.Text, entry.Phase))
	case "log":
		if entry.Changes != nil && entry.Changes.Status == wire.ChangesConflict {
			return Red.Paint(entry.Text)
		}
		return Faint.Paint(entry.Text)
	}
	mark, facts := outcomeMark(entry.Outcome, now), []string{Elapsed(entry.Start, cmp.Or(entry.End, now.UnixMilli()))}
	if entry.Worker != "" {
		facts = append(facts, "on "+entry.Worker)
	}
	if entry.Cause != nil {
		facts = append(facts, entry.Cause.Error())
	}
	if round := entry.Round; round != nil {
		if round.Check != nil && !round.Check.Passed {
			mark, facts = Red.Paint("✗"), append(facts, "check failed: "+round.Check.Ending)
		}
		report, _ := jsonx.Decode[map[string]any](round.Report) // A report need not have a summary.
		summary, _ := report["summary"].(string)
		facts = append(facts, summary)
	}
	return mark + " " + Plain.Paint(entry.Text) + Faint.Paint(" · "+Join(facts...))
}

func outcomeMark(outcome string, now time.Time) string {
	switch outcome {
	case "":
		return Spinner(now)
	case "completed", "complete", transcript.Reused:
		return Green.Paint("✓")
	}
	return Red.Paint("✗")
}

// Goal draws a goal in one line.
func (p *Painter) Goal(view *goal.View) string {
	facts := []string{view.Phase, fmt.Sprintf("round %d of %d", view.RoundsStarted, view.MaxGoalRounds)}
	if view.BlockedReason != nil {
		facts = append(facts, view.BlockedReason.Message)
	}
	return Cut(Magenta.Paint("◎ goal ")+Faint.Paint(Join(facts...)+" · ")+Plain.Paint(view.Objective), p.Width)
}

// Status draws the model, the mode, how full the context is, and what has been spent.
func (p *Painter) Status(status conversation.Status) string {
	facts := []string{strings.TrimSpace(status.Choice.Model + " " + status.Choice.Effort), status.Choice.Preset}
	if window := status.Context.ContextWindow; window > 0 {
		facts = append(facts, fmt.Sprintf("context %d%%", 100*status.Context.TotalTokens/window))
	}
	if spent := status.Usage.Cost; spent != nil {
		facts = append(facts, cost.Dollars(*spent))
	} else if tokens := status.Usage.Total(); tokens > 0 {
		facts = append(facts, Count(tokens)+" tokens")
	}
	line := "  "
	if host, _ := launch.SplitPlace(status.Header.Cwd); host != "" {
		line += Cyan.Paint("on "+text.Line(host, 100)) + Faint.Paint(" · ")
	}
	if status.Plan {
		line += Magenta.Paint("plan mode") + Faint.Paint(" · ")
	}
	return Cut(line+Faint.Paint(Join(facts...)), p.Width)
}

// Join puts dots between the facts that are not empty.
func Join(facts ...string) (line string) {
	for _, fact := range facts {
		if line != "" && fact != "" {
			line += " · "
		}
		line += fact
	}
	return line
}

// Count writes a number in few digits.
func Count(n int) string {
	switch {
	case n >= 1_000_000:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprint(n)
}
