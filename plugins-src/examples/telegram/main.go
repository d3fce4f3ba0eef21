// Command telegram lets you talk to an agent from Telegram, while dsh serve is up. Each allowed
// chat has one session, /stop ends its turn, and approvals come as buttons.
//
// A swap loses and repeats nothing: each step is finished under context.WithoutCancel before its
// place is stored, and a prompt's id keeps dsh from taking it twice.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Token        string  `json:"token,omitzero" doc:"the bot's, from @BotFather"`
	Chats        []int64 `json:"chats,omitzero" doc:"the ids of the chats that may use it; in a group, every member may"`
	Dir          string  `json:"dir,omitzero" doc:"where the agents work"`
	Mode         string  `json:"mode,omitzero" enum:"read-only,workspace-write"`
	TokensPerDay int     `json:"tokensPerDay,omitzero" min:"1"`
	API          string  `json:"api,omitzero" doc:"the Bot API's server"`
}

func plugin() sdk.Plugin[config] {
	defaults := config{Dir: ".", Mode: "read-only", TokensPerDay: 2_000_000, API: "https://api.telegram.org"}
	return sdk.Plugin[config]{Name: "telegram", Defaults: defaults, Setup: setup}
}

func init() { sdk.Serve(plugin()) }
func main() {}

func setup(r *sdk.Registry, c config) error {
	server, err := url.Parse(c.API)
	if err != nil {
		return err
	}
	sdk.Want(r, "http:"+server.Host, "agents:"+c.Mode+"@"+c.Dir, fmt.Sprint("tokens-per-day:", c.TokensPerDay))
	sdk.Task(r, "receive", c.receive)
	for _, chat := range c.Chats {
		sdk.Task(r, fmt.Sprint("reply to ", chat), func(ctx context.Context) error { return c.relay(ctx, chat) })
	}
	sdk.Register(r, wire.HandleApprovals, wire.Approver{}, c.askApproval)
	return nil
}

func (c config) sessionOf(ctx context.Context, chat int64) (wire.SessionInfo, error) {
	key := fmt.Sprintf("%d %s@%s", chat, c.Mode, c.Dir)
	wanted := wire.NewSession{Key: key, Title: fmt.Sprint("Chat ", chat), Cwd: c.Dir, Mode: c.Mode}
	return sdk.Call(ctx, wire.CreateSession, wanted)
}

// receive takes what people send. Telegram keeps an update until it is asked for a later one.
func (c config) receive(ctx context.Context) error {
	if c.Token == "" {
		return errors.New("set token and chats in the plugin's config")
	}
	key := "offset " + strings.Split(c.Token, ":")[0] // Another bot has other updates.
	offset, err := sdk.Load[int64](ctx, key)
	for err == nil {
		var updates []update
		kinds := []string{"message", "callback_query"}
		err = c.call(ctx, "getUpdates", object{"offset": offset, "timeout": 25, "allowed_updates": kinds}, &updates)
		for _, u := range updates {
			step := context.WithoutCancel(ctx)
			if err = ctx.Err(); err == nil {
				err = c.handle(step, u)
			}
			if offset = u.ID + 1; err == nil {
				err = sdk.Store(step, key, offset)
			}
			if err != nil {
				return err
			}
		}
	}
	return err
}

func (c config) handle(ctx context.Context, u update) error {
	m := u.Message
	if u.Button != nil {
		m = u.Button.Message
	}
	switch {
	case !slices.Contains(c.Chats, m.Chat.ID):
		fmt.Printf("ignored chat %d, which is not in the config's chats\n", m.Chat.ID)
		return nil
	case u.Button != nil:
		return c.press(ctx, *u.Button)
	case m.Text == "" || m.Text == "/start":
		return c.send(ctx, m.Chat.ID, "Send me a task as text, or /stop to end the work on one.", nil)
	}
	session, err := c.sessionOf(ctx, m.Chat.ID)
	if err == nil && m.Text == "/stop" {
		_, err = sdk.Call(ctx, wire.StopSession, session.ID)
	} else if err == nil {
		_, err = sdk.Call(ctx, wire.PromptSession, wire.Prompt{Session: session.ID, Text: m.Text, ID: fmt.Sprint(u.ID)})
	}
	if err != nil {
		return c.send(ctx, m.Chat.ID, "That did not reach the agent: "+err.Error(), nil)
	}
	return nil
}

// relay sends a chat the agent's replies, and why a turn did not complete.
func (c config) relay(ctx context.Context, chat int64) error {
	session, err := c.sessionOf(ctx, chat)
	if err != nil {
		return err
	}
	key := fmt.Sprint("relayed ", session.ID, " ", session.CreatedAt) // A deleted session starts again.
	from, err := sdk.Load[int](ctx, key)
	if err != nil {
		return err
	}
	step := context.WithoutCancel(ctx)
	query := wire.LogQuery{Session: session.ID, From: from, Only: []string{"assistant/message", "turn/end"}}
	for event, err := range sdk.Follow(ctx, query) {
		if err == nil {
			err = c.send(step, chat, event.Text, nil)
		}
		if err == nil {
			err = sdk.Store(step, key, event.Seq+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// askApproval leaves the request open in dsh, so whichever version hears the button can answer it.
func (c config) askApproval(ctx context.Context, request wire.ApprovalRequest) (wire.Verdict, error) {
	for _, chat := range c.Chats {
		if session, _ := c.sessionOf(ctx, chat); session.ID == request.Session {
			text := fmt.Sprintf("Allow %s? %s\n\n%s", request.Tool, request.Reason, request.Arguments)
			buttons := []button{{"Allow", "allow " + request.ID}, {"Reject", "reject " + request.ID}}
			return wire.Later, c.send(ctx, chat, text, buttons)
		}
	}
	return wire.Pass, nil
}

func (c config) press(ctx context.Context, pressed callback) error {
	choice, id, _ := strings.Cut(pressed.Data, " ")
	counted, err := sdk.Call(ctx, wire.AnswerApproval, wire.ApprovalAnswer{ID: id, Allow: choice == "allow"})
	if err != nil {
		return err
	}
	notice := "That request is no longer open."
	if counted {
		notice = "You chose to " + choice + " it."
	}
	// Editing a message's markup without giving one takes its buttons away.
	asked := object{"chat_id": pressed.Message.Chat.ID, "message_id": pressed.Message.ID}
	return errors.Join(
		c.call(ctx, "answerCallbackQuery", object{"callback_query_id": pressed.ID, "text": notice}, nil),
		c.call(ctx, "editMessageReplyMarkup", asked, nil),
	)
}
