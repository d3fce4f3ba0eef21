package chat

import (
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// askPause is how long the keyboard must rest, with an ask on the screen, before a key
// can answer it. Until then, keys are taken to have been meant for the editor.
const askPause = 400 * time.Millisecond

// verdict is one way to answer an approval.
type verdict struct {
	label, key string
	answer     conversation.Answer
}

// verdicts has No second whatever is offered, so that the habit of pressing 2 never makes a rule.
func verdicts(ask *conversation.Ask) []verdict {
	all := []verdict{
		{"Yes, this once", "y", conversation.Answer{Allow: true}},
		{"No", "n", conversation.Answer{}},
	}
	if ask.Offer == nil {
		return all
	}
	keep := func(scope approval.Scope) conversation.Answer {
		return conversation.Answer{Allow: true, Remember: scope}
	}
	// These have no letter, since the start of a message must not make a rule.
	return append(all,
		verdict{"Yes, and keep the rule for this session", "", keep(approval.Session)},
		verdict{"Yes, and keep the rule in this project", "", keep(approval.Project)})
}

// asking is an approval, or a set of questions, on the screen.
type asking struct {
	*conversation.Ask
	call    transcript.Item    // what an approval is for
	answers []questions.Answer // to the questions so far

	menu     menu
	marked   map[int]bool // the options chosen so far, where several may be
	printed  bool         // Its subject is too long for the live lines, and is in the scrollback.
	moved    bool         // The user has turned from the editor to the options.
	ready    bool
	restFrom time.Time
}

// wait makes the keyboard rest again before a key can answer. There may be no ask.
func (a *asking) wait() {
	if a != nil {
		a.ready, a.moved, a.restFrom = false, false, time.Now()
	}
}

// showAsk puts the session's oldest ask on the screen.
func (m *model) showAsk() {
	asks := m.session.status.Asks
	switch {
	case len(asks) == 0:
		m.asking = nil
	case m.asking == nil || m.asking.ID != asks[0].ID:
		m.asking = &asking{Ask: asks[0], call: m.session.callOf(asks[0])}
		m.pose()
	case m.spill() || !m.printed.idle():
		if !m.asking.ready {
			m.asking.wait() // Not all of it is on the screen yet.
		}
	case time.Since(m.asking.restFrom) >= askPause:
		m.asking.ready = true
	}
}

// callOf returns the call that an approval is for, with the arguments that it would run with.
func (s *follower) callOf(ask *conversation.Ask) transcript.Item {
	if ask.Approval == nil {
		return transcript.Item{}
	}
	for _, item := range s.view.Transcript().Items[s.next:] {
		if item.Pending && item.ID == ask.Approval.CallID && item.Name == ask.Approval.ToolName {
			item.Input = ask.Arguments
			return item
		}
	}
	return transcript.ToolItem(ask.Approval.CallID, ask.Approval.ToolName, ask.Arguments, wire.ToolDisplay{})
}

func (a *asking) question() questions.Question { return a.Questions[len(a.answers)] }

// pose shows the approval, or the next question.
func (m *model) pose() {
	a := m.asking
	a.wait()
	a.menu, a.marked, a.printed = menu{}, map[int]bool{}, false
	if a.Approval != nil {
		for _, v := range verdicts(a.Ask) {
			a.menu.options = append(a.menu.options, option{label: v.label, detail: v.key})
		}
	} else {
		for _, o := range a.question().Options {
			a.menu.options = append(a.menu.options, option{label: o.Label, detail: o.Description})
		}
	}
	m.spill()
}

// spill prints the subject of the ask if the live lines cannot hold it, and reports whether it did.
func (m *model) spill() bool {
	a := m.asking
	if a.printed || len(a.draw(&m.paint, true))+editorLines/2 <= m.height {
		return false
	}
	subject := a.subject(&m.paint)
	m.printed.add(subject)
	a.printed = len(subject) > 0
	return a.printed
}

func (a *asking) subject(paint *draw.Painter) []string {
	if a.Approval != nil {
		reason := draw.Plain.Wrap(a.Approval.Reason, paint.Width-2)
		if a.Offer != nil {
			reason = append(reason, draw.Plain.Wrap("Rule: allow "+a.Offer.String(), paint.Width-2)...)
		}
		request := paint.Request(a.call)
		if a.Change != nil {
			request = paint.Change(a.Change.Path, a.Change.Diff)
		}
		return draw.Hang("  ", slices.Concat(request, []string{""}, reason))
	}
	return draw.Hang("  ", paint.Markdown(a.question().Detail, paint.Width-2))
}

func (a *asking) draw(paint *draw.Painter, editorEmpty bool) []string {
	var title string
	if a.Approval != nil {
		title = "Allow this " + a.Approval.ToolName + " call?"
	} else if title = a.question().Question; len(a.Questions) > 1 {
		title += " (" + strconv.Itoa(len(a.answers)+1) + " of " + strconv.Itoa(len(a.Questions)) + ")"
	}
	lines := append([]string{""}, draw.Hang(draw.Magenta.Paint("? "), draw.Bold.Wrap(title, paint.Width-2))...)
	if a.printed {
		lines = append(lines, draw.Faint.Paint("  It is printed in full above."))
	} else if subject := a.subject(paint); len(subject) > 0 {
		lines = append(append(lines, ""), paint.Fit(subject)...)
	}
	numbered := menu{selected: a.menu.selected}
	for i, o := range a.menu.options {
		if a.marked[i] {
			o.label = "[x] " + o.label
		} else if a.multiple() {
			o.label = "[ ] " + o.label
		}
		o.label = strconv.Itoa(i+1) + ". " + o.label
		numbered.options = append(numbered.options, o)
	}
	if len(numbered.options) > 0 {
		lines = append(append(lines, ""), numbered.draw(paint.Width, a.focused(editorEmpty))...)
	}
	lines = append(lines, numbered.explain(paint.Width)...)
	if !editorEmpty && !a.moved && len(numbered.options) > 0 {
		lines = append(lines, draw.Faint.Paint("  ↑↓ to choose"))
	}
	return lines
}

func (a *asking) multiple() bool { return a.Approval == nil && a.question().MultiSelect }

// focused reports whether keys go to the options. They never do in the middle of a message.
func (a *asking) focused(editorEmpty bool) bool {
	return a.ready && len(a.menu.options) > 0 && (editorEmpty || a.moved)
}

func (a *asking) placeholder() string {
	switch {
	case a.Approval != nil:
		return "enter chooses · esc refuses and stops"
	case len(a.menu.options) == 0:
		return "type your answer · esc skips"
	case a.multiple():
		return "space marks, enter confirms, or type your own answer · esc skips"
	}
	return "enter chooses, or type your own answer · esc skips"
}

// pressInAsk reports whether a key was the ask's.
func (m *model) pressInAsk(key string) (_ tea.Cmd, taken bool) {
	a := m.asking
	switch {
	case key == "esc" && a.Approval == nil:
		return m.answer(conversation.Answer{}), true
	case !a.ready || m.hidesApproval():
		a.wait()
		return nil, key == "up" || key == "down"
	case (key == "up" || key == "down") && len(a.menu.options) > 0:
		if a.focused(m.editor.Empty()) {
			a.menu.move(key)
		}
		a.moved = true
		return nil, true
	case !a.focused(m.editor.Empty()):
		if key != "enter" || a.Approval != nil || m.editor.Empty() {
			return nil, false
		}
		typed := m.editor.Text()
		m.editor.Set("")
		return m.answerQuestion(typed), true
	}
	at := a.optionOf(key)
	if at < 0 {
		a.moved = false
		return nil, false
	}
	return m.choose(at, key == "enter"), true
}

// optionOf returns the option that a key names, or -1.
func (a *asking) optionOf(key string) int {
	if key == "enter" || key == "space" && a.multiple() {
		return a.menu.selected
	}
	if number, err := strconv.Atoi(key); err == nil && number >= 1 && number <= len(a.menu.options) {
		return number - 1
	}
	if a.Approval == nil || key == "" {
		return -1
	}
	return slices.IndexFunc(verdicts(a.Ask), func(v verdict) bool { return v.key == strings.ToLower(key) })
}

func (m *model) choose(at int, confirmed bool) tea.Cmd {
	a := m.asking
	switch {
	case a.Approval != nil:
		return m.answer(verdicts(a.Ask)[at].answer)
	case a.multiple() && !confirmed:
		if a.menu.selected = at; a.marked[at] {
			delete(a.marked, at)
		} else {
			a.marked[at] = true
		}
		return nil
	case len(a.marked) == 0:
		a.marked[at] = true
	}
	return m.answerQuestion("")
}

func (m *model) answerQuestion(typed string) tea.Cmd {
	a := m.asking
	answer := questions.Answer{ID: a.question().ID, Custom: typed}
	for i, o := range a.question().Options {
		if a.marked[i] {
			answer.Selected = append(answer.Selected, o.Label)
		}
	}
	if !a.printed && a.question().Detail != "" { // A plan stays in sight while it is carried out.
		m.printed.add(a.subject(&m.paint))
	}
	if a.answers = append(a.answers, answer); len(a.answers) == len(a.Questions) {
		return m.answer(conversation.Answer{Answers: a.answers})
	}
	m.pose()
	return nil
}

func (m *model) answer(answer conversation.Answer) tea.Cmd {
	answer.ID, m.asking = m.asking.ID, nil
	m.fail(m.host.Answer(answer))
	return m.refresh()
}
