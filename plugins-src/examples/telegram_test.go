package examples_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

const (
	botToken     = "42:secret-of-the-bot"
	allowedChat  = 7_000_000_001
	strangerChat = 666
)

// botAPI stands in for Telegram, with the rules that its documentation gives.
type botAPI struct {
	mu       sync.Mutex
	updates  []map[string]any // Each has its index plus one as its id.
	acked    int              // An offset confirms all updates before it.
	sent     []botCall
	notices  []string
	limited  bool
	holdSend chan struct{} // If it is set, the next message is delivered, but not answered until it is closed.
}

type botCall struct {
	Offset, Timeout int
	Text            string
	Chat            int64 `json:"chat_id"`
	Markup          struct {
		Rows [][]struct {
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	} `json:"reply_markup"`
}

func (b *botAPI) with(use func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	use()
}

func (b *botAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call botCall
	_ = json.NewDecoder(r.Body).Decode(&call)
	status, answer := http.StatusOK, map[string]any{"result": true}
	var hold chan struct{}
	switch strings.TrimPrefix(r.URL.Path, "/bot"+botToken+"/") {
	case "getUpdates":
		answer["result"] = b.poll(r, call)
	case "sendMessage":
		b.with(func() {
			if length := len(utf16.Encode([]rune(call.Text))); length == 0 || length > 4096 {
				status = http.StatusBadRequest
			} else if !b.limited {
				b.limited, status, answer["parameters"] = true, http.StatusTooManyRequests, map[string]int{"retry_after": 1}
			} else {
				b.sent, hold, b.holdSend = append(b.sent, call), b.holdSend, nil
			}
		})
	case "answerCallbackQuery":
		b.with(func() { b.notices = append(b.notices, call.Text) })
	case "editMessageReplyMarkup":
	default:
		status = http.StatusUnauthorized
	}
	if hold != nil {
		<-hold
	}
	answer["ok"] = status == http.StatusOK
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func (b *botAPI) poll(r *http.Request, call botCall) (waiting []map[string]any) {
	b.with(func() { b.acked = max(b.acked, call.Offset-1) })
	for end := time.Now().Add(time.Duration(call.Timeout) * time.Second); r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
		if b.with(func() { waiting = slices.Clone(b.updates[b.acked:]) }); len(waiting) > 0 || time.Now().After(end) {
			break
		}
	}
	return waiting
}

func (b *botAPI) push(kind string, content map[string]any) {
	b.with(func() { b.updates = append(b.updates, map[string]any{"update_id": len(b.updates) + 1, kind: content}) })
}

func chatMessage(chat int64, text string) map[string]any {
	return map[string]any{"message_id": 1, "date": 1, "chat": map[string]any{"id": chat, "type": "private"}, "text": text}
}

func (b *botAPI) say(chat int64, text string) { b.push("message", chatMessage(chat, text)) }

func (b *botAPI) press(chat int64, data string) {
	b.push("callback_query", map[string]any{"id": "q", "data": data, "message": chatMessage(chat, "")})
}

// message waits for the nth message of the bot, from 1.
func (b *botAPI) message(t *testing.T, n int) (sent botCall) {
	t.Helper()
	dshtest.Eventually(t, func() (arrived bool) {
		b.with(func() { arrived = len(b.sent) >= n })
		return arrived
	}, fmt.Sprint("message ", n))
	b.with(func() { sent = b.sent[n-1] })
	assert.EqualValues(t, allowedChat, sent.Chat)
	return sent
}

func telegramModel(r *modeltest.Request) modeltest.Reply {
	var asked string
	for _, text := range r.Texts("user") {
		if rest, isPrompt := strings.CutPrefix(text, "do "); isPrompt {
			asked, _, _ = strings.Cut(rest, "\n") // The runtime context may follow.
		}
	}
	switch {
	case r.Messages[len(r.Messages)-1].Role == "tool":
		return modeltest.Say("tried")
	case strings.HasPrefix(asked, "write "):
		return modeltest.Use("write", map[string]string{
			"file_path": asked[6:], "content": "x", "sandbox_permissions": "workspace-write", "justification": "to save it",
		})
	case asked == "a lot":
		return modeltest.Say(strings.Repeat("😀", 3000))
	}
	return modeltest.Reply{Text: "did " + asked, Hang: asked == "nothing for ever"}
}

func TestTelegramBridge(t *testing.T) {
	t.Parallel()
	bot := new(botAPI)
	server := httptest.NewServer(bot)
	t.Cleanup(server.Close)
	s := installServed(t, "telegram", fmt.Sprintf(`{token: %q, chats: [%d], api: %q}`, botToken, allowedChat, server.URL), telegramModel)
	assert.Contains(t, s.consent, "let them out of their sandbox")
	p := s.serve()
	read := 0
	next := func() botCall {
		t.Helper()
		read++
		return bot.message(t, read)
	}

	bot.say(strangerChat, "do harm")
	bot.say(allowedChat, "do a lot")
	assert.Equal(t, strings.Repeat("😀", 3000), next().Text+next().Text)

	// One swap comes while Telegram has a reply that it has not acknowledged, and another among many messages.
	hold := make(chan struct{})
	bot.with(func() { bot.holdSend = hold })
	bot.say(allowedChat, "do 0")
	assert.Equal(t, "did 0", next().Text)
	s.swap(p)
	close(hold)
	for i := 1; i <= 12; i++ {
		if bot.say(allowedChat, fmt.Sprint("do ", i)); i == 8 {
			s.swap(p)
		}
	}
	for i := 1; i <= 12; i++ {
		require.Equal(t, fmt.Sprint("did ", i), next().Text)
	}

	// The version that hears the button is not the one that sent it.
	bot.say(allowedChat, "do write allowed.txt")
	asked := next()
	require.Contains(t, asked.Text, "allowed.txt")
	allow := asked.Markup.Rows[0][0].Data
	assert.LessOrEqual(t, len(allow), 64)
	s.swap(p)
	bot.press(strangerChat, asked.Markup.Rows[0][1].Data)
	bot.press(allowedChat, allow)
	bot.press(allowedChat, allow)
	assert.Equal(t, "tried", next().Text)
	assert.FileExists(t, filepath.Join(s.Cwd, "allowed.txt"))
	bot.say(allowedChat, "do write rejected.txt")
	bot.press(allowedChat, next().Markup.Rows[0][1].Data)
	assert.Equal(t, "tried", next().Text)
	assert.NoFileExists(t, filepath.Join(s.Cwd, "rejected.txt"))

	// A message that comes while dsh is down is not lost either.
	s.stop(p)
	assert.Contains(t, p.Errors(), "ignored chat 666")
	assert.NotContains(t, p.Errors(), "failed")
	bot.with(func() {
		assert.Equal(t, []string{"You chose to allow it.", "That request is no longer open.", "You chose to reject it."}, bot.notices)
	})
	requests := len(s.Model.Requests())
	bot.say(allowedChat, "do nothing for ever")
	p = s.serve()
	dshtest.Eventually(t, func() bool { return len(s.Model.Requests()) > requests }, "the turn that hangs")
	bot.say(allowedChat, "/stop")
	for next().Text != "the turn ended as aborted" { // What had been said so far may come first.
		assert.Equal(t, "did nothing for ever", bot.message(t, read).Text)
	}

	assert.Contains(t, s.succeed("session", "list"), fmt.Sprint("[telegram] Chat ", allowedChat))
	s.succeed("plugin", "remove", "telegram")
	s.await(p, "telegram: task receive is gone", 1)
	s.stop(p)
	bot.with(func() { assert.Len(t, bot.sent, read) })
	assert.False(t, s.Model.Requests()[requests].Mentions("do harm"))
}
