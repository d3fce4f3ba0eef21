package web

import (
	"context"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/markdown"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
)

// ask adds the parsed Markdown to each question.
type ask struct {
	*conversation.Ask
	Questions []question `json:"questions,omitzero"`
}

type question struct {
	questions.Question
	Markdown []markdown.Node `json:"markdown,omitzero"` // its detail
}

func showAsks(open []*conversation.Ask) (asks []ask) {
	var parser markdown.Parser
	for _, waiting := range open {
		shown := ask{Ask: waiting}
		for _, q := range waiting.Questions {
			shown.Questions = append(shown.Questions, question{q, parser.Parse(q.Detail)})
		}
		asks = append(asks, shown)
	}
	return asks
}

func (s *server) answer(_ context.Context, in conversation.Answer) (none, error) {
	return none{}, s.conversations.Answer(in)
}

func (s *server) question(ctx context.Context, a *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
	if ctx.Value(trialKey{}) != nil {
		return nil, questions.NoProvider.Errorf("a tool that is being tried cannot ask questions")
	}
	return s.conversations.AwaitAnswers(ctx, a, asked)
}
