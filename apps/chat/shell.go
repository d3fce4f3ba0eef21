package chat

import (
	"context"
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
)

const shellOutputBytes = 32 << 10

// runShell runs the user's own command, outside the sandbox. The model reads of it with the next message.
func (m *model) runShell(command string) tea.Cmd {
	m.outbox.doing = "Running " + command
	running := &m.host.outputs
	return m.with("!"+command, func(ctx context.Context, conv *conversation.Conversation) (step, error) {
		a := conv.Agent()
		service, err := apps.Need(a.Context(), shell.Key)
		if err != nil {
			return nil, err
		}
		echo, ended := running.Watch(a.ID(), usersCall)
		defer ended()
		result, err := service.Run(agent.With(ctx, a), shell.Request{
			Command: command, Dir: a.Cwd(), Timeout: 24 * time.Hour, MaxOutputBytes: shellOutputBytes, Echo: echo,
			Policy: sandbox.Policy{Mode: sandbox.FullAccess, Workspace: a.Cwd()},
		})
		if err != nil {
			return nil, err
		}
		output := result.Stdout.Text + result.Stderr.Text + shell.TruncationNote(result.Stdout, result.Stderr)
		failure := shellFailure(result)
		show := func(m *model) tea.Cmd {
			lines := append(m.paint.Said("!"+command), m.paint.Result(output, false)...)
			if failure != "" {
				lines = append(lines, m.paint.Failure(failure)...)
			}
			m.printed.add(lines)
			return nil
		}
		told := strings.TrimSpace(fmt.Sprintf("The user ran a command:\n$ %s\n%s\n%s", command, output, failure))
		return show, a.Inject(llm.NewText(llm.Source{Kind: llm.FromPlugin, Plugin: "chat-app"}, told))
	})
}

func shellFailure(result shell.Result) string {
	switch {
	case result.Aborted:
		return "stopped"
	case result.TimedOut:
		return "timed out after " + llm.Milliseconds(float64(result.TimeoutMs)).String()
	case result.Signal != nil:
		return "killed by " + *result.Signal
	case result.ExitCode != nil && *result.ExitCode != 0:
		return fmt.Sprint("exit code ", *result.ExitCode)
	}
	return ""
}
