package editor

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/chat/draw"
)

func TestKeysEditAsReadlineDoes(t *testing.T) {
	for keys, want := range map[string]string{
		"backspace":                  "one 二三\ntwo |",
		"ctrl+w ctrl+w":              "one 二三\n|",
		"home left left":             "one 二|三\ntwo 👨‍👩‍👧",
		"ctrl+u ctrl+u":              "one 二三|",
		"home left home alt+d":       "| 二三\ntwo 👨‍👩‍👧",
		"alt+b ctrl+k ctrl+a ctrl+y": "one 二三\n👨‍👩‍👧|two ",
	} {
		e := Editor{Width: 40}
		e.Set("one 二三\ntwo 👨‍👩‍👧")
		for key := range strings.FieldsSeq(keys) {
			require.True(t, e.Press(key), key)
		}
		e.Insert("|")
		assert.Equal(t, want, e.Text(), keys)
	}
}

func TestALongPasteIsOneCharacter(t *testing.T) {
	e := Editor{Width: 40}
	e.Paste(strings.Repeat("\ta\r\n", 11))
	assert.Equal(t, strings.Repeat("\ta\n", 11), e.Text())
	e.Press("backspace")
	assert.True(t, e.Empty())
}

func TestTheCursorStaysInTheView(t *testing.T) {
	keys := strings.Fields("left right home end backspace delete ctrl+w ctrl+u ctrl+k ctrl+y ctrl+j alt+b alt+f")
	texts := []string{"a", " ", "word ", "宽", "é", "\t", "\x1b", strings.Repeat("long", 9)}
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		e := Editor{Width: 8 + random.IntN(30)}
		for range 100 {
			switch random.IntN(4) {
			case 0:
				e.Press(keys[random.IntN(len(keys))])
			case 1:
				e.Move(2*random.IntN(2) - 1)
			default:
				e.Insert(texts[random.IntN(len(texts))])
			}
			lines, x, y := e.View(3)
			require.True(t, utf8.ValidString(e.Text()), "seed %d", seed)
			require.True(t, x < e.Width && y < len(lines) && len(lines) <= 3, "seed %d", seed)
			for _, line := range lines {
				require.LessOrEqual(t, draw.Width(line), e.Width, "seed %d: %q", seed, line)
			}
		}
	}
}

func TestHistoryComesBackToTheDraft(t *testing.T) {
	history := History{Entries: []string{"older", "newer"}}
	var e Editor
	e.Set("draft")
	history.Step(&e, 1)
	assert.Equal(t, "newer", e.Text())
	history.Step(&e, -1)
	assert.Equal(t, "draft", e.Text())
}
