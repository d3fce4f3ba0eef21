package chat

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	filesToOffer = 50
	listingBytes = 32 << 20
	listingTime  = 10 * time.Second
)

// completion offers ends for the word at the cursor. Its lists last for one message.
type completion struct {
	menu     menu
	commands []option
	files    []string
	listed   bool // The files have been asked for.
}

// complete brings the menu up to date with the editor.
func (m *model) complete() tea.Cmd {
	c := &m.completion
	word, first := m.editor.Word()
	c.menu = menu{}
	switch {
	case m.session == nil:
	case first && strings.HasPrefix(word, "/"):
		if c.commands == nil {
			c.commands = m.commandOptions()
		}
		for _, o := range c.commands {
			if o.value == word {
				c.menu.options = slices.Insert(c.menu.options, 0, o)
			} else if strings.HasPrefix(o.value, word) {
				c.menu.options = append(c.menu.options, o)
			}
		}
	case strings.HasPrefix(word, "@") && !c.listed:
		c.listed = true
		return m.listFiles()
	case strings.HasPrefix(word, "@") && len(c.files) > 0:
		files := c.files
		return func() tea.Msg { // A large project takes longer to search than a key may.
			options := rankFiles(files, word[1:])
			return step(func(m *model) tea.Cmd {
				if now, _ := m.editor.Word(); now == word {
					m.completion.menu = menu{options: options}
				}
				return nil
			})
		}
	}
	return nil
}

func (m *model) pressInCompletion(key string) (_ tea.Cmd, taken bool) {
	c := &m.completion
	switch {
	case len(c.menu.options) == 0:
		return nil, false
	case key == "esc":
		c.menu = menu{}
		return nil, true
	case key != "tab" && key != "enter":
		return nil, c.menu.move(key)
	}
	chosen := c.menu.options[c.menu.selected].value
	c.menu = menu{}
	if key == "enter" && strings.HasPrefix(chosen, "/") {
		m.editor.ReplaceWord(chosen)
		return m.submit(false), true
	}
	m.editor.ReplaceWord(chosen + " ")
	return nil, true
}

// listFiles finds the files that the agent's own search would.
func (m *model) listFiles() tea.Cmd {
	c, ctx, id := m.host.c(), m.ctx, m.session.view.ID()
	return func() tea.Msg {
		ctx, cancel := context.WithTimeout(ctx, listingTime)
		defer cancel()
		var found fs.Found[string]
		a := conversation.Live(c, id)
		here, err := world.Require(c, a, fs.Key, sandbox.PolicyKey)
		if err == nil {
			policy, query := here.Policies.Resolve(a), fs.Query{Glob: "*", MaxBytes: listingBytes}
			if query.Root, err = fs.Locate(ctx, here.Files, a, policy, "."); err == nil {
				found, err = here.Files.Glob(ctx, policy, query)
			}
		}
		return step(func(m *model) tea.Cmd {
			if err != nil {
				m.hint = draw.Red.Paint("The files cannot be listed: " + err.Error())
			}
			m.completion.files = found.Items
			return m.complete()
		})
	}
}

// rankFiles puts first the files whose names start with a query, then those whose paths
// hold it, then those whose paths have its letters in order. Shorter paths come first.
func rankFiles(files []string, query string) (options []option) {
	query = strings.ToLower(query)
	var ranks [3][]string
	for _, file := range files {
		switch lower := strings.ToLower(file); {
		case strings.HasPrefix(path.Base(lower), query):
			ranks[0] = append(ranks[0], file)
		case strings.Contains(lower, query):
			ranks[1] = append(ranks[1], file)
		case hasInOrder(lower, query):
			ranks[2] = append(ranks[2], file)
		}
	}
	for _, rank := range ranks {
		slices.SortFunc(rank, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		for _, file := range rank[:min(len(rank), filesToOffer-len(options))] {
			options = append(options, option{label: file, value: mention(file)})
		}
	}
	return options
}

func hasInOrder(text, letters string) (found bool) {
	for _, letter := range letters {
		if _, text, found = strings.Cut(text, string(letter)); !found {
			return false
		}
	}
	return true
}
