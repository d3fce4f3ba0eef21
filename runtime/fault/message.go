package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Message is a sentence for a person. A front end in another language makes its own
// from the code and the parameters.
type Message struct {
	Code   Code     `json:"code,omitzero"`
	Params []string `json:"params,omitzero"` // It is nil if Text says more than the code's own sentence.
	Text   string   `json:"message"`
}

// Messagef returns a message with this code, whose parameters are args.
func (c Code) Messagef(format string, args ...any) Message {
	return Message{Code: c, Params: params(args), Text: fmt.Sprintf(format, args...)}
}

func params(args []any) []string {
	list := make([]string, len(args))
	for i, arg := range args {
		list[i] = fmt.Sprintf("%.2000s", fmt.Sprint(arg))
	}
	return list
}

// formatted is an error that remembers what it was made from.
type formatted struct {
	error
	args []any
}

func (f *formatted) Unwrap() error { return f.error }

// MessageOf returns what a person is told of err.
func MessageOf(err error) Message {
	message := Message{Code: CodeOf(err), Text: err.Error()}
	if made, ok := errors.AsType[*formatted](err); ok && made.Error() == message.Text {
		message.Params = params(made.args)
	}
	return message.Plain()
}

// Plain rewords what Go says of a context that has ended. It goes by the text,
// which is all that is left of an error that has crossed a log or a plugin.
func (m Message) Plain() Message {
	for raw, plain := range map[string]Message{
		context.Canceled.Error():         Code("STOPPED").Messagef("it was stopped"),
		context.DeadlineExceeded.Error(): Code("TOOK_TOO_LONG").Messagef("it took too long"),
	} {
		if m.Text == raw {
			return plain
		}
		m.Text = strings.ReplaceAll(m.Text, raw, plain.Text)
		m.Params = slices.Clone(m.Params)
		for i, param := range m.Params {
			m.Params[i] = strings.ReplaceAll(param, raw, plain.Text)
		}
	}
	return m
}
