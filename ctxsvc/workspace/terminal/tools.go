package terminal

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	// shellType is the only type of terminal.
	shellType        = "shell"
	defaultPageLines = 500

	manual = "You now have terminal_open, terminal_send, terminal_read, terminal_signal, terminal_close and " +
		"terminal_list. Use them for a program that needs a keyboard or keeps state, such as a REPL, a debugger " +
		"or a prompt; bash is better for all else. Open a terminal, send the command that starts the program, " +
		"then send its input. Close the terminal when you are done."
)

func (s *Service) toolkit() skills.Toolkit {
	return skills.Toolkit{
		Name: "terminal-tools", Purpose: "a REPL or debugger", Preload: s.Preload,
		Manual: func(*agent.Agent) (string, error) { return manual, nil },
		Tools: []tools.Tool{
			tools.Define(tools.Tool{
				Name:        "terminal_open",
				Description: "Start an interactive bash on a terminal, in the sandbox. It lasts until you close it.",
				Display:     wire.Shows(wire.CommandTool, "name", "type"),
				Equivalent:  openAsCommand,
			}, s.openTool, renderOpened),
			tools.Define(tools.Tool{
				Name: "terminal_send",
				Description: "Type into a terminal and get the new text on its screen. It returns when the program " +
					"waits for input, falls silent or takes too long, and says which. Keys are control characters: " +
					`\u0003 is Ctrl-C, \u0004 Ctrl-D, \u001b Escape, \u001b[A Up.`,
				Display:    wire.Shows(wire.CommandTool, "text", "sessionId"),
				Equivalent: s.sendAsCommand,
				Output:     []byte(sentSchema),
			}, s.sendTool, renderSent),
			tools.Define(tools.Tool{
				Name:        "terminal_read",
				Description: "Read a terminal's screen and what has scrolled off it, without typing or waiting.",
				Display:     wire.Shows(wire.ReadTool, "sessionId"),
				ReadOnly:    true,
			}, s.readTool, renderPage),
			tools.Define(tools.Tool{
				Name:        "terminal_signal",
				Description: "Send a signal to the job in a terminal's foreground.",
				Display:     wire.Shows(wire.CommandTool, "signal"),
			}, s.signalTool, func(args signalArgs, _ signalled) string {
				return "Sent " + args.Signal + " to the foreground of " + args.SessionID + "."
			}),
			tools.Define(tools.Tool{
				Name:        "terminal_close",
				Description: "End a terminal and every program on it.",
				Display:     wire.Shows(wire.CommandTool, "sessionId"),
			}, s.closeTool, func(_ Target, c closed) string { return "Closed terminal " + c.SessionID + "." }),
			tools.Define(tools.Tool{
				Name:        "terminal_list",
				Description: "List your terminals.",
				Display:     wire.Shows(wire.ReadTool),
				ReadOnly:    true,
			}, s.listTool, renderList),
		},
	}
}

// Target is the argument that names a terminal.
type Target struct {
	SessionID string `json:"sessionId"`
}

// command is a call of bash, as policies and guards know it.
type command struct {
	Command     string `json:"command"`
	Description string `json:"description"`
	Workdir     string `json:"workdir,omitzero"`
}

type openArgs struct {
	Type string `json:"type,omitzero" doc:"Always shell."`
	Name string `json:"name,omitzero" doc:"An optional label for the user."`
	Cwd  string `json:"cwd,omitzero" doc:"By default the working directory."`
}

type summary struct {
	SessionID string `json:"sessionId"`
	Name      string `json:"name,omitzero"`
	Type      string `json:"type"`
	PID       int    `json:"pid,omitzero"`
	Status    Status `json:"status"`
}

type opened struct {
	summary
	Motd string `json:"motd"`
}

func (t *Session) summary() summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	return summary{SessionID: t.ID, Name: t.Name, Type: shellType, PID: t.pid, Status: t.status}
}

func openAsCommand(call *tools.Call) (string, any) {
	args, _ := jsonx.Decode[openArgs](call.Args) // The tool refuses what cannot be read.
	return "bash", command{Command: "bash", Description: "Open a terminal", Workdir: args.Cwd}
}

func (s *Service) openTool(ctx context.Context, call *tools.Call, args openArgs) (opened, error) {
	if cmp.Or(args.Type, shellType) != shellType {
		return opened{}, NoBackend.Errorf("there is no terminal of the type %.80q: open a %s, "+
			"and start the program in it", args.Type, shellType)
	}
	t, err := s.open(ctx, call.Agent, args.Name, args.Cwd)
	if err != nil {
		return opened{}, err
	}
	first, err := t.exchange(ctx, "")
	if err == nil && first.WaitReason == sessionExit {
		err = SessionExited.Errorf("the shell has %s", first.SessionStatus.past())
	}
	if err != nil {
		t.scope.Dispose()
		return opened{}, fmt.Errorf("no terminal was opened: %w\n%s", err, t.Screen())
	}
	return opened{t.summary(), first.Viewport}, nil
}

type sendArgs struct {
	Target
	Text         string `json:"text"`
	Submit       *bool  `json:"submit,omitzero" doc:"Press Enter after the text. True by default."`
	InBackground bool   `json:"run_in_background,omitzero" doc:"Return a job id at once. The job ends when the program waits for input."`
}

// keys returns what a keyboard would send, whose Enter is a carriage return.
func (args sendArgs) keys() string {
	keys := strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace(args.Text)
	if args.Submit == nil || *args.Submit {
		keys += "\r"
	}
	return keys
}

type sent struct {
	Kind  string `json:"kind"`
	JobID string `json:"jobId,omitzero"`
	// MayBeCut says that the text had a line longer than [maxLineBytes], and no line editor was known to read it.
	MayBeCut bool `json:"mayBeCut,omitzero"`
	*reply
}

// sentSchema is spelt out because tags cannot say that a value has one of two forms.
const sentSchema = `{"oneOf":[
{"type":"object","properties":{"kind":{"type":"string","const":"background"},"jobId":{"type":"string"},
"mayBeCut":{"type":"boolean"}},"required":["kind","jobId"]},
{"type":"object","properties":{"kind":{"type":"string","const":"foreground"},"viewport":{"type":"string"},
"waitReason":{"type":"string","enum":["stdin_read","inferred_idle","timeout","session_exit"]},
"sessionStatus":{"type":"object","properties":{"kind":{"type":"string","enum":["running","exited"]},
"exitCode":{"type":"integer"},"signal":{"type":"string"},"reason":{"type":"string"}},"required":["kind"]},
"truncated":{"type":"boolean"},"mayBeCut":{"type":"boolean"},
"deniedUnder":{"type":"string"},"undone":{"type":"array","items":{"type":"string"}}},
"required":["kind","viewport","waitReason","sessionStatus","truncated"]}]}`

// sendAsCommand includes the start of the line, so that a command typed in pieces is judged whole.
func (s *Service) sendAsCommand(call *tools.Call) (string, any) {
	args, _ := jsonx.Decode[sendArgs](call.Args) // The tool refuses what cannot be read.
	typed := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(args.Text)
	if t, err := s.Get(call.Agent, args.SessionID); err == nil {
		typed = t.unfinishedLine() + typed
	}
	return "bash", command{Command: typed, Description: "Type into terminal " + args.SessionID}
}

func (s *Service) sendTool(ctx context.Context, call *tools.Call, args sendArgs) (sent, error) {
	t, err := s.Get(call.Agent, args.SessionID)
	if err != nil {
		return sent{}, err
	}
	mayBeCut := t.mayCut(args.keys())
	if args.InBackground {
		job, err := s.startJob(t, args.Text, args.keys())
		return sent{Kind: "background", JobID: job.ID, MayBeCut: mayBeCut}, err
	}
	r, err := t.exchange(ctx, args.keys())
	return sent{Kind: "foreground", MayBeCut: mayBeCut, reply: &r}, err
}

type readArgs struct {
	Target
	Offset int `json:"offset,omitzero" min:"0" doc:"How many of the newest lines to pass over."`
	Count  int `json:"count,omitzero" min:"1" doc:"500 lines by default."`
}

// page counts its lines from the newest.
type page struct {
	Text       string `json:"text"`
	TotalLines int    `json:"totalLines"`
	LineBegin  int    `json:"lineBegin"`
	LineEnd    int    `json:"lineEnd"`
	Truncated  bool   `json:"truncated"`
}

func (s *Service) readTool(_ context.Context, call *tools.Call, args readArgs) (page, error) {
	t, err := s.Get(call.Agent, args.SessionID)
	if err != nil {
		return page{}, err
	}
	lines, lost := t.screen.lines()
	p := page{TotalLines: len(lines), LineBegin: min(args.Offset, len(lines))}
	end := len(lines) - p.LineBegin
	wanted := min(cmp.Or(args.Count, defaultPageLines), end)
	text, count := tail(lines[end-wanted:end], s.MaxResultBytes)
	p.Text, p.LineEnd, p.Truncated = text, p.LineBegin+count, lost || count < wanted
	return p, nil
}

type signalArgs struct {
	Target
	Signal string `json:"signal" enum:"SIGINT,SIGTERM,SIGKILL,SIGTSTP,SIGHUP"`
}

type signalled struct {
	Delivered  bool `json:"delivered"`
	TargetPgid int  `json:"targetPgid"`
}

func (s *Service) signalTool(_ context.Context, call *tools.Call, args signalArgs) (signalled, error) {
	t, err := s.Get(call.Agent, args.SessionID)
	if err != nil {
		return signalled{}, err
	}
	if err := t.checkRunning(); err != nil {
		return signalled{}, err
	}
	target := t.foreground().Group
	return signalled{Delivered: true, TargetPgid: target}, t.conn.Signal(args.Signal)
}

type closed struct {
	SessionID string `json:"sessionId"`
	Outcome   string `json:"outcome" enum:"closed"`
}

func (s *Service) closeTool(_ context.Context, call *tools.Call, args Target) (closed, error) {
	t, err := s.Get(call.Agent, args.SessionID)
	if err != nil {
		return closed{}, err
	}
	watch := t.policy.Watch() // It reviews what the programs did last.
	t.scope.Dispose()
	for _, undone := range watch.End() {
		call.Postscript(func(context.Context) string { return sandbox.UndoneMarker(undone) })
	}
	return closed{SessionID: t.ID, Outcome: "closed"}, nil
}

func (s *Service) listTool(_ context.Context, call *tools.Call, _ struct{}) ([]summary, error) {
	list := []summary{}
	for _, t := range s.List(call.Agent) {
		list = append(list, t.summary())
	}
	return list, nil
}
