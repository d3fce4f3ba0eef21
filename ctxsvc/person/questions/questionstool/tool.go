// Package questionstool gives models ask_user_question.
package questionstool

import (
	"context"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type arguments struct {
	Questions []struct {
		ID          string             `json:"id" doc:"Names the answer in the result."`
		Question    string             `json:"question" doc:"One sentence that stands on its own."`
		Header      string             `json:"header,omitzero" doc:"A title of a word or two."`
		Options     []questions.Option `json:"options,omitzero" doc:"Your recommendation first. The user can also type an answer."`
		MultiSelect bool               `json:"multi_select,omitzero"`
	} `json:"questions"`
}

type reply struct {
	Answers []questions.Answer `json:"answers"`
}

// Plugin registers the tool.
func Plugin() plugin.Definition {
	return plugin.Simple("tool-ask-user", func(c *cordis.Context) error {
		tool := tools.Tool{
			Name:    "ask_user_question",
			Display: wire.Shows(wire.AskTool, "questions.0.question"),
			Description: "Ask the user and wait for the answers. Use it for a decision that is theirs to make " +
				"or a fact that you cannot find out yourself. Put related questions in one call.",
			ReadOnly: true,
			Usable:   questions.Key.Use(c).CanAsk,
		}
		handler := asker{questions.Key.Use(c)}
		return tools.Key.Use(c).Register(c, tools.Define(tool, handler.ask, nil))
	}, questions.Key, tools.Key)
}

type asker struct{ service *questions.Service }

func (a asker) ask(ctx context.Context, call *tools.Call, args arguments) (reply, error) {
	var asked []questions.Question
	ids := map[string]bool{}
	for i, q := range args.Questions {
		if ids[q.ID] || strings.TrimSpace(q.Question) == "" {
			const message = "questions[%d] needs an id of its own and a question that is not blank"
			return reply{}, tools.InvalidArgs.Errorf(message, i)
		}
		ids[q.ID] = true
		asked = append(asked, questions.Question{
			ID:          q.ID,
			Question:    q.Question,
			Header:      q.Header,
			Options:     q.Options,
			MultiSelect: q.MultiSelect,
		})
	}
	answers, err := a.service.Ask(ctx, call.Agent, asked...)
	return reply{answers}, err
}
