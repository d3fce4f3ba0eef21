package draw

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/charmbracelet/x/ansi"

	"github.com/dsh-go/dsh/apps/conversation/markdown"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// How many lines of a tool's result show before the user asks for all.
const (
	outputLines = 4
	diffLines   = 40
)

// Painter draws for one screen. It must not be used concurrently.
type Painter struct {
	Width int
	Cwd   string // Paths inside it show as relative.

	parser markdown.Parser
}

// Fit breaks the lines that are wider than the screen.
func (p *Painter) Fit(lines []string) (fitted []string) {
	for _, line := range lines {
		fitted = append(fitted, strings.Split(ansi.Hardwrap(line, p.Width, true), "\n")...)
	}
	return fitted
}

// Item returns the lines of an item that is complete, or none if it does not show.
func (p *Painter) Item(item transcript.Item) []string {
	switch item.Kind {
	case transcript.User:
		lines := p.Said(item.Text)
		for range item.Images {
			lines = append(lines, Faint.Paint("  [image]"))
		}
		return lines
	case transcript.Assistant:
		return p.Reply(item.Text, true)
	case transcript.Tool:
		return p.tool(item)
	case transcript.Command:
		return append(p.Said("/"+item.Name+" "+item.Input), p.Result(item.Text, item.Failed)...)
	case transcript.Compaction:
		return p.Note("The conversation was summarised to free the context window.")
	case transcript.TurnEnd:
		return p.ending(item)
	}
	switch headline := item.Headline(); {
	case headline == "":
		return nil
	case item.Failed && item.Code != tools.Aborted:
		return p.Failure(headline)
	default:
		return p.Note(headline)
	}
}

// Said draws what the user sent.
func (p *Painter) Said(words string) []string {
	return Hang(Cyan.And(Bold).Paint("› "), elide(Bold.Wrap(words, p.Width-2), 20, ""))
}

// Reply draws the model's words, or those that follow some already drawn.
func (p *Painter) Reply(source string, first bool) []string {
	if first {
		return Hang("• ", p.Markdown(source, p.Width-2))
	}
	return Hang("  ", p.Markdown(source, p.Width-2))
}

// Note draws something that neither the user nor the model said.
func (p *Painter) Note(words string) []string {
	return Hang(Faint.Paint("· "), Faint.Wrap(words, p.Width-2))
}

// Failure draws an error.
func (p *Painter) Failure(words string) []string {
	return Hang(Red.Paint("✗ "), Red.Wrap(words, p.Width-2))
}

// Result draws all the output of a command that the user gave.
func (p *Painter) Result(output string, failed bool) []string {
	switch {
	case failed:
		return p.Failure(output)
	case output == "":
		return nil
	case strings.Contains(output, "\n@@ -"):
		return Hang("  ", Output(output, true))
	}
	return Hang("  ", Plain.Wrap(ansi.Strip(output), p.Width-2))
}

func (p *Painter) ending(item transcript.Item) []string {
	switch {
	case !item.Failed:
		return nil
	case item.Name == session.Aborted:
		return []string{Red.Paint("■ ") + "Stopped."}
	case item.Name == session.MaxTokens:
		return p.Failure("The reply was cut off at the model's limit. Say \"continue\" for the rest.")
	case item.Name == session.Interrupted:
		return p.Failure("dsh ended before this turn did.")
	}
	return p.Failure(cmp.Or(item.Text, "The turn ended early: "+item.Name))
}

// Call returns the one line of a tool call or command. The outcome has been painted, and is never cut.
func (p *Painter) Call(item transcript.Item, mark, outcome string) string {
	name, subject := item.Name, strings.TrimPrefix(item.Call.Subject, p.Cwd+"/")
	if item.Kind == transcript.Command {
		name, subject = "/"+name, item.Input
	}
	if item.Parent != "" {
		mark = "  " + mark
	}
	if outcome != "" {
		outcome = Faint.Paint(" · ") + outcome
	}
	line := strings.TrimSpace(Bold.Paint(name) + " " + Plain.Paint(subject))
	return Cut(mark+" "+line, p.Width-ansi.StringWidth(outcome)) + outcome
}

func (p *Painter) tool(item transcript.Item) []string {
	output := strings.TrimSpace(item.Text)
	if item.Failed {
		if len(item.Params) > 0 { // The outcome says the same.
			output = strings.TrimSuffix(output, "[exit code: "+item.Params[0]+"]")
		}
		return append([]string{p.Call(item, Red.Paint("✗"), Red.Paint(failureOf(item)))}, p.excerpt(output)...)
	}
	done := Green.Paint("✓")
	if card := slots.CardOf(item.Meta); card != nil {
		return append([]string{p.Call(item, done, "")}, p.Card(card, false)...)
	}
	if unified := diffOf(item); unified != "" {
		var counts string
		if n := item.Lines; n != nil {
			counts = Green.Paint(fmt.Sprint("+", n.Added)) + " " + Red.Paint(fmt.Sprint("-", n.Removed))
		}
		lines := elide(drawDiff(unified, true, p.Width-2), diffLines, showAll)
		return append([]string{p.Call(item, done, counts)}, Hang("  ", lines)...)
	}
	switch item.Call.Kind {
	case wire.TaskTool:
		if item.Call.Subject == "" { // The todos and the goal have lines of their own.
			return nil
		}
		return []string{p.Call(item, done, "")}
	case wire.ReadTool, wire.FetchTool, wire.EditTool:
		return []string{p.Call(item, done, "")}
	case wire.WorkflowTool, wire.LoopTool:
		return nil // Its run has lines of its own, which tell how it went.
	case wire.SearchTool:
		if lines := strings.Count(output, "\n") + 1; lines > 1 {
			output = fmt.Sprint(lines, " lines")
		}
		return []string{p.Call(item, done, Faint.Paint(text.Line(output, 30)))}
	}
	return append([]string{p.Call(item, done, "")}, p.excerpt(output)...)
}

func failureOf(item transcript.Item) string {
	switch item.Code {
	case transcript.CommandFailed:
		return "exit code " + strings.Join(item.Params, " ")
	case transcript.CommandKilled:
		return "killed by " + strings.Join(item.Params, " ")
	case transcript.CommandTimedOut:
		return "timed out"
	case transcript.CommandDenied, fs.SandboxDenied:
		return "denied by the sandbox"
	case tools.Denied:
		return "refused"
	case tools.Aborted:
		return "stopped"
	}
	return "failed"
}

func diffOf(item transcript.Item) string {
	meta, _ := item.Meta.(map[string]any)
	unified, _ := meta["diff"].(string)
	return unified
}

const showAll = " (ctrl+o shows all)"

func (p *Painter) excerpt(output string) []string {
	output = strings.TrimPrefix(output, "[stderr]\n") // A terminal does not label its streams.
	if output = strings.TrimSpace(output); output == "" {
		return nil
	}
	var lines []string
	for _, line := range elide(strings.Split(Clean(output), "\n"), outputLines, showAll) {
		wrapped := Faint.Wrap(text.Clip(ansi.Strip(line), 2*(p.Width-10)), p.Width-4)
		lines = append(lines, wrapped...)
	}
	return Hang(Faint.Paint("  └ "), lines)
}

// Latest draws the last lines of a command that is still running, each on one row.
func (p *Painter) Latest(output string) []string {
	if output = strings.TrimSpace(ansi.Strip(output)); output == "" {
		return nil
	}
	lines := strings.Split(output, "\n")
	lines = lines[max(0, len(lines)-outputLines):]
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:] // A progress bar draws over itself.
		lines[i] = Cut(Faint.Paint(line), p.Width-4)
	}
	return Hang(Faint.Paint("  └ "), lines)
}

// elide keeps the start and the end of lines, and says how many it left out.
func elide(lines []string, keep int, hint string) []string {
	if len(lines) <= keep+1 {
		return lines
	}
	note := Faint.Paint(fmt.Sprintf("… %d more lines%s", len(lines)-keep, hint))
	return append(append(lines[:keep/2:keep/2], note), lines[len(lines)-keep/2:]...)
}

// Whole draws all of a tool call and its result, or of the model's reasoning.
func (p *Painter) Whole(item transcript.Item) []string {
	if item.Kind == transcript.Reasoning {
		return Hang(Faint.Paint("· "), Faint.And(Italic).Wrap(item.Text, p.Width-2))
	}
	lines := []string{p.Call(item, Faint.Paint("·"), "")}
	if unified := diffOf(item); unified != "" {
		return append(lines, Hang("  ", drawDiff(unified, true, p.Width-2))...)
	}
	lines = append(lines, Hang("  ", p.Request(item))...)
	if card := slots.CardOf(item.Meta); card != nil {
		lines = append(lines, p.Card(card, true)...)
	}
	return append(lines, Hang(Faint.Paint("  └ "), Output(item.Text, false))...)
}

// Request draws all that a call would do: its command, its change to a file, or else its arguments.
func (p *Painter) Request(item transcript.Item) []string {
	if edit, ok := item.Edit(); ok {
		before, title := "", "Write all of "
		if edit.Old != nil {
			before, title = *edit.Old+"\n", "Edit "
			edit.New += "\n"
		}
		lines := drawDiff(udiff.Unified("", "", before, edit.New), false, p.Width-2)
		return slices.Concat(Bold.Wrap(title+item.Call.Path, p.Width-2), lines, p.switches(item))
	}
	arguments, _ := jsonx.Decode[map[string]any]([]byte(item.Input)) // What cannot be read shows as it is.
	command, ok := arguments["command"].(string)
	if !ok || item.Call.Kind != wire.CommandTool {
		return Plain.Wrap(string(jsonx.Pretty([]byte(item.Input))), p.Width-2)
	}
	lines := Hang(Faint.Paint("$ "), Code(command, "sh"))
	if dir, _ := arguments["workdir"].(string); dir != "" {
		lines = append(lines, Faint.Wrap("in "+dir, p.Width-2)...)
	}
	return append(lines, p.switches(item)...)
}

// Change draws what an edit would do to a file.
func (p *Painter) Change(path, unified string) []string {
	return slices.Concat(Bold.Wrap("Change "+path, p.Width-2), drawDiff(unified, true, p.Width-2))
}

// switches names the arguments that are on, such as replace_all, since they change what a call does.
func (p *Painter) switches(item transcript.Item) []string {
	arguments, _ := jsonx.Decode[map[string]any]([]byte(item.Input))
	var on []string
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if isOn, _ := arguments[name].(bool); isOn {
			on = append(on, name)
		}
	}
	if len(on) == 0 {
		return nil
	}
	return Faint.Wrap("with "+strings.Join(on, ", "), p.Width-2)
}
