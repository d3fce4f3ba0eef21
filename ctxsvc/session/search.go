package session

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Text returns what a search looks at in an event: a title, a person's message,
// or a reply with the arguments of its tool calls.
func Text(e Event) string {
	if title, ok := TitleOf(e); ok {
		return title
	}
	if e.SurfaceOp == nil || e.SurfaceOp.Replace {
		return ""
	}
	switch {
	case UserMessage.Is(e):
		if message, _ := UserMessage.Read(e); message != nil && message.Source.Kind == "user" {
			return textOf(message.Content)
		}
	case AssistantMessage.Is(e):
		if reply, _ := AssistantMessage.Read(e); reply.Message != nil {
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

// TitleOf returns the title that e gives its session, if it gives one.
func TitleOf(e Event) (string, bool) {
	if e.Type != "session/title" {
		return "", false
	}
	data, err := jsonx.Decode[struct {
		Title string `json:"title"`
	}](e.Data)
	return data.Title, err == nil
}

// Words returns the words of text in lower case, each after one space. In
// scripts that are written without spaces, every character is a word.
func Words(text string) string {
	var words strings.Builder
	words.Grow(len(text) + 1)
	inWord := false
	for _, r := range text {
		if !unicode.IsLetter(r) && !unicode.IsNumber(r) && (r < 0x300 || !unicode.IsMark(r)) {
			inWord = false
			continue
		}
		alone := r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
		if alone || !inWord {
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToLower(r))
		inWord = !alone
	}
	return words.String()
}
