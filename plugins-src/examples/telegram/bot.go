package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

// partRunes fits the limit of 4,096 UTF-16 units for a message, whatever its script.
const partRunes = 2048

type object = map[string]any

type update struct {
	ID      int64     `json:"update_id"`
	Message message   `json:"message"`
	Button  *callback `json:"callback_query"`
}

type message struct {
	ID   int64 `json:"message_id"`
	Chat struct{ ID int64 }
	Text string
}

type callback struct {
	ID, Data string
	Message  message
}

type button struct {
	Text string `json:"text"`
	Data string `json:"callback_data"` // It may have 64 bytes.
}

type response struct {
	OK          bool
	Result      json.RawMessage
	Description string
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	}
}

// call uses a method of the Bot API. The result may be nil.
func (c config) call(ctx context.Context, method string, parameters object, result any) error {
	request := wire.HTTPRequest{
		Method: "POST", URL: c.API + "/bot" + c.Token + "/" + method, TimeoutMs: 40_000,
		Headers: map[string]string{"content-type": "application/json"}, Body: sdk.JSON(parameters),
	}
	for {
		fetched, err := sdk.Call(ctx, wire.Fetch, request)
		if err != nil { // It may quote the URL.
			return fmt.Errorf("%s", strings.ReplaceAll(err.Error(), c.Token, "[token]"))
		}
		answer, _ := sdk.Decode[response](fetched.Body)
		switch refused := fetched.Status == 400 || fetched.Status == 403; {
		case answer.OK && result == nil:
			return nil
		case answer.OK:
			return json.Unmarshal(answer.Result, result)
		case refused && result == nil: // The bot may be blocked, say, and trying again would hold up all that follows.
			fmt.Printf("Telegram refused %s: %s\n", method, answer.Description)
			return nil
		case answer.Parameters.RetryAfter == 0:
			return fmt.Errorf("%s failed with HTTP %d: %s", method, fetched.Status, answer.Description)
		}
		if err := sdk.Sleep(ctx, time.Duration(answer.Parameters.RetryAfter)*time.Second); err != nil {
			return err
		}
	}
}

// send sends plain text in as many parts as it takes, with any buttons under the last.
func (c config) send(ctx context.Context, chat int64, text string, buttons []button) error {
	parts := slices.Collect(slices.Chunk([]rune(strings.TrimSpace(text)), partRunes))
	for i, part := range parts {
		// Telegram would fetch a link for its preview, and a model may have put anything in one.
		m := object{"chat_id": chat, "text": string(part), "link_preview_options": object{"is_disabled": true}}
		if buttons != nil && i == len(parts)-1 {
			m["reply_markup"] = object{"inline_keyboard": [][]button{buttons}}
		}
		if err := c.call(ctx, "sendMessage", m, nil); err != nil {
			return err
		}
	}
	return nil
}
