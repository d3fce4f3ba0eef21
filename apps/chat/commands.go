package chat

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
)

// command is a slash command that is about the screen, and so is not the session's.
type command struct {
	name, description string
	run               step
}

func ownCommands() []command {
	return []command{
		{"help", "Show the keys and the commands", (*model).showHelp},
		{"new", "Start a new session", (*model).startAnew},
		{"resume", "Carry on another session", (*model).pickSession},
		{"model", "Choose a model from a list, or name one and an effort", (*model).pickModel},
		{"jobs", "See the output of background work, or stop it", (*model).pickWork},
		{"login", "Connect a provider, or a server of your own", (*model).pickProvider},
		{"panels", "Open a plugin's panel", (*model).pickPanel},
		{"settings", "Change a plugin's settings", (*model).pickSettings},
		{"theme", "Choose a plugin's theme", (*model).pickTheme},
		{"clear", "Start a new session", (*model).startAnew},
		{"quit", "Leave the chat", (*model).quit},
	}
}

// ownCommand returns what carries out a line, or nil. With arguments, /model is the session's.
func ownCommand(line string) step {
	if name, input, ok := commands.Parse(line); ok && input == "" {
		for _, own := range ownCommands() {
			if own.name == name {
				return own.run
			}
		}
	}
	return nil
}

// commandOptions lists everything that may follow a slash.
func (m *model) commandOptions() (options []option) {
	add := func(name, description string) {
		if !slices.ContainsFunc(options, func(o option) bool { return o.label == "/"+name }) {
			options = append(options, option{"/" + name, description, "/" + name})
		}
	}
	for _, own := range ownCommands() {
		add(own.name, own.description)
	}
	if m.session != nil {
		for _, c := range conversation.Completions(m.host.c(), conversation.Live(m.host.c(), m.session.view.ID())) {
			add(c.Name, draw.Join(c.Description, c.Usage))
		}
	}
	return options
}

func (m *model) startAnew() tea.Cmd { return m.open(conversation.Target{Mode: conversation.Create}) }

func (m *model) showHelp() tea.Cmd {
	keys := []option{
		{label: "enter", detail: "Send; while the agent works, steer it"},
		{label: "tab", detail: "Complete; while the agent works, queue for the next turn"},
		{label: "shift+enter, ctrl+j", detail: "Start a new line"},
		{label: "esc", detail: "Stop the agent"},
		{label: "alt+up", detail: "Take back what is queued"},
		{label: "up, down, ctrl+r", detail: "Recall or search what you have sent"},
		{label: "shift+tab", detail: "Turn plan mode on or off"},
		{label: "ctrl+o", detail: "Show all of the last result; again for the one before"},
		{label: "ctrl+g", detail: "Write the message in $EDITOR"},
		{label: "ctrl+c", detail: "Clear the message, or stop; twice, leave"},
		{label: "@path", detail: "Complete the name of a file"},
		{label: "!command", detail: "Run a command yourself, and show the agent its output"},
	}
	const column = 21
	for _, list := range [][]option{keys, m.commandOptions()} {
		var lines []string
		for _, o := range list {
			label := "  " + draw.Cyan.Paint(o.label) + strings.Repeat(" ", max(1, column-draw.Width(o.label)))
			lines = append(lines, draw.Hang(label, draw.Plain.Wrap(o.detail, m.paint.Width-column-2))...)
		}
		m.printed.add(lines)
	}
	return nil
}
