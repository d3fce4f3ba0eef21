// Package search is what every store means by a search: which text of a log counts,
// how it splits into words, and what a hit shows.
package search

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const maxSearchBytes = 500

// Terms splits a search at white space. Each term is in the form of [Words], and
// matches wherever Words of a text contains it: at the start of a word.
func Terms(query string) ([]string, error) {
	if len(query) > maxSearchBytes {
		return nil, fmt.Errorf("a search may be at most %d bytes long", maxSearchBytes)
	}
	var terms []string
	for field := range strings.FieldsSeq(query) {
		if term := Words(field); term != "" && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	if terms == nil {
		return nil, fmt.Errorf("there is no word to search for in %q", query)
	}
	return terms, nil
}

// Scan searches by reading every log, in whatever extract finds in their events.
// A damaged log is searched as far as it can be read.
func Scan(
	store session.Store, query string, within session.Query, extract func(session.Event) string,
) ([]session.Hit, error) {
	terms, err := Terms(query)
	if err != nil {
		return nil, err
	}
	limit := within.Limit
	within.Limit = 0
	list, err := store.List(within)
	if err != nil {
		return nil, err
	}
	var hits []session.Hit
	for _, summary := range list {
		_, events, err := store.Read(summary.Header.ID)
		unreadable := errors.Is(err, session.Corrupt) || errors.Is(err, session.Unsupported)
		if err != nil && !unreadable && !errors.Is(err, session.NotFound) {
			return nil, err
		}
		if hit, found := match(events, terms, extract); found {
			hit.Summary = summary
			hits = append(hits, hit)
		}
		if limit > 0 && len(hits) == limit {
			break
		}
	}
	return hits, nil
}

func match(events []session.Event, terms []string, extract func(session.Event) string) (hit session.Hit, found bool) {
	missing := slices.Clone(terms)
	for seq, e := range events {
		content := extract(e)
		words := Words(content)
		if missing[0] == terms[0] && strings.Contains(words, terms[0]) {
			hit.Seq, hit.Snippet = seq, Snippet(content, terms[0])
		}
		missing = slices.DeleteFunc(missing, func(term string) bool { return strings.Contains(words, term) })
		if len(missing) == 0 {
			return hit, true
		}
	}
	return hit, false
}

// Snippet returns one line of content around the first match of term.
func Snippet(content, term string) string {
	const before, length = 30, 120
	// The match ends where the shortest start of content that holds it ends.
	end := sort.Search(len(content), func(n int) bool { return strings.Contains(Words(content[:n]), term) })
	start := end
	for n := before + utf8.RuneCountInString(term); n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(content[:start])
		start -= size
	}
	if start > 0 {
		content = "…" + content[start:]
	}
	return text.Line(content, length)
}

// TextWithOutput is [Text] that also takes in what tools returned.
func TextWithOutput(e session.Event) string {
	if session.ToolResult.Is(e) {
		if result, _ := session.ToolResult.Read(e); result.Message != nil {
			return textOf(result.Message.Content)
		}
	}
	return Text(e)
}

// Text returns what a search looks at in an event: a title, a prompt,
// or a reply with the arguments of its tool calls.
func Text(e session.Event) string {
	if title, ok := session.TitleOf(e); ok {
		return title
	}
	if e.SurfaceOp == nil || e.SurfaceOp.Replace {
		return ""
	}
	switch {
	case session.UserMessage.Is(e):
		if message, _ := session.UserMessage.Read(e); message != nil && message.IsPrompt() {
			return textOf(message.Content)
		}
	case session.AssistantMessage.Is(e):
		if reply, _ := session.AssistantMessage.Read(e); reply.Message != nil {
			return textOf(reply.Message.Content)
		}
	}
	return ""
}

func textOf(blocks []llm.Block) string {
	var parts []string
	for _, block := range blocks {
		switch block.Type {
		case llm.Text:
			parts = append(parts, block.Text)
		case llm.ToolResult:
			parts = append(parts, textOf(block.Content))
		case llm.ToolCall:
			// Unquoted, so that the word after a \n is still a word.
			arguments, err := jsonx.Decode[any]([]byte(block.Arguments))
			if err != nil {
				arguments = block.Arguments
			}
			parts = appendStrings(append(parts, block.Name), arguments)
		}
	}
	return strings.Join(parts, "\n")
}

func appendStrings(all []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(all, value)
	case []any:
		for _, item := range value {
			all = appendStrings(all, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			all = appendStrings(all, value[key])
		}
	}
	return all
}

// Words returns the words of content in lower case, each after one space. In
// scripts that are written without spaces, every character is a word.
func Words(content string) string {
	var words strings.Builder
	words.Grow(len(content))
	inWord := false
	for _, r := range content {
		if !isWordRune(r) {
			inWord = false
			continue
		}
		alone := standsAlone(r)
		if alone || !inWord {
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToLower(r))
		inWord = !alone
	}
	return words.String()
}

// Each of these first rules out the common case, which spares it the tables.

func isWordRune(r rune) bool {
	const firstMark = 0x300
	return unicode.IsLetter(r) || unicode.IsNumber(r) || r >= firstMark && unicode.IsMark(r)
}

func standsAlone(r rune) bool {
	const firstThai = 0xe00
	return r >= firstThai && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}
