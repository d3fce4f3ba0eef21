package terminal

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

type person struct {
	console *Console
	turn    sync.Mutex // one question at a time
	lines   func() <-chan string
}

// Attend puts approvals and questions to the person who types on input, until c is undone.
func (console *Console) Attend(c *cordis.Context, input io.Reader) error {
	p := &person{console: console, lines: sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			for scanner := bufio.NewScanner(input); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		return lines
	})}
	defer c.Settle() // The very first question must find this answerer.
	return conversation.HandleAsks(c, p.approve, p.answer)
}

// ask returns io.EOF if the person has closed the input.
func (p *person) ask(ctx context.Context, prompt string) (string, error) {
	p.turn.Lock()
	defer p.turn.Unlock()
	// What was typed before the question was shown must not answer it.
	for typed := true; typed; {
		select {
		case _, typed = <-p.lines():
		case <-time.After(30 * time.Millisecond):
			typed = false
		}
	}
	defer p.console.hold(prompt)()
	select {
	case line, ok := <-p.lines():
		if ok {
			return strings.TrimSpace(line), nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(p.console.file) // This stands for the Enter that was not pressed.
	return "", cmp.Or(context.Cause(ctx), io.EOF)
}

func (p *person) approve(ctx context.Context, request approval.Request) (approval.Outcome, error) {
	subject := string(jsonx.Pretty(request.Arguments))
	if request.Change != nil {
		subject = strings.TrimSuffix(request.Change.Diff, "\n")
	}
	prompt := fmt.Sprintf("\nThe agent wants to call %s: %s\n%s\n", request.ToolName, request.Reason, subject)
	if request.Offer != nil {
		prompt += fmt.Sprintf("Rule: allow %s\n", request.Offer)
		prompt += "To keep the rule, answer s (for this session) or p (in this project).\n"
	}
	answer, err := p.ask(ctx, prompt+"Allow this once? [y/N] ")
	switch answer = strings.ToLower(answer); {
	case err != nil:
		return approval.Cancelled, nil
	case answer == "y" || answer == "yes":
		return approval.AllowedOnce, nil
	case answer == "s" && request.Offer != nil:
		return approval.AllowedForSession, nil
	case answer == "p" && request.Offer != nil:
		return approval.AllowedInProject, nil
	}
	return approval.Rejected, nil
}

func (p *person) answer(ctx context.Context, _ *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
	var answers []questions.Answer
	for _, question := range asked {
		line, err := p.ask(ctx, pose(question))
		if err != nil || line == "" {
			return nil, context.Cause(ctx)
		}
		answers = append(answers, read(question, line))
	}
	return answers, nil
}

func pose(question questions.Question) string {
	var prompt strings.Builder
	for _, part := range []string{question.Header, question.Detail, question.Question} {
		if part != "" {
			prompt.WriteString("\n" + part + "\n")
		}
	}
	for i, option := range question.Options {
		fmt.Fprintf(&prompt, "  %d. %s  %s\n", i+1, option.Label, option.Description)
	}
	switch {
	case len(question.Options) == 0:
		return prompt.String() + "Your answer (Enter to skip): "
	case question.MultiSelect:
		return prompt.String() + "Numbers, or your own words (Enter to skip): "
	}
	return prompt.String() + "A number, or your own words (Enter to skip): "
}

func read(question questions.Question, line string) questions.Answer {
	answer := questions.Answer{ID: question.ID}
	for word := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(question.Options) || len(answer.Selected) > 0 && !question.MultiSelect {
			return questions.Answer{ID: question.ID, Custom: line}
		}
		if label := question.Options[n-1].Label; !slices.Contains(answer.Selected, label) {
			answer.Selected = append(answer.Selected, label)
		}
	}
	return answer
}
