package subagentacp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	maxFrameBytes  = 16 << 20
	maxAnswerBytes = 4 << 20
	maxStrayLines  = 10_000 // Some agents print a banner or a log.

	// depthVariable counts the ACP agents that a process runs within. Without it, a dsh
	// that reads its parent's patch could delegate without end.
	depthVariable = "ACP_SUBAGENT_DEPTH"
	maxDepth      = 3

	codeAuthRequired = -32000
)

var errNoLogin = errors.New("the agent is not logged in")

// child is the conversation with one process. One goroutine holds it, and reads a
// message only when it has dealt with the last, which paces the child. (The client
// of package acp reads ahead, and hangs up on an agent that streams quickly.)
type child struct {
	config
	*process
	parent        *agent.Agent
	clientVersion string
	lines         *bufio.Scanner

	confined  bool
	idle      *time.Timer // idle is nil until the prompt.
	received  int
	stray     int
	session   acp.SessionId
	messageID string
	answer    strings.Builder
	// turnFailed is Codex's word for it. Its adapter ends such a turn as it does a good one.
	turnFailed bool
}

func (p *provider) spawn(ctx context.Context, parent *agent.Agent, cwd string, tree *worktree.Tree) (*child, error) {
	if err := budget.Charge(parent, 0); err != nil {
		return nil, err
	}
	depth, _ := strconv.Atoi(p.info.Env.All(launch.FromProcess)[depthVariable])
	if depth >= maxDepth {
		const tooDeep = "ACP agents are already nested %d deep here: do the task yourself"
		return nil, subagent.DepthExceeded.Errorf(tooDeep, depth)
	}
	if parent.Host() != "" && len(p.Env) > 0 {
		const why = "the agent %s would run on %s, and the env of its row, which may hold keys, stays on this machine"
		return nil, fmt.Errorf(why, p.ProviderName, parent.Host())
	}
	w, err := world.Require(p.c, parent, subprocess.Key)
	if err != nil {
		return nil, err
	}
	confinement, watch, err := p.confine(w, parent, tree)
	if errors.Is(err, sandbox.Unavailable) {
		const advice = "%w. The user can run the agent without one by setting `sandbox: none` on its subagent-acp row"
		return nil, fmt.Errorf(advice, err)
	} else if err != nil {
		return nil, err
	}
	confined := watch != nil
	if confined {
		defer watch.End() // The guard then goes on for as long as the process lives.
	}
	env := map[string]string{depthVariable: strconv.Itoa(depth + 1)}
	maps.Copy(env, confinement.Env)
	maps.Copy(env, p.Env)
	process, err := startProcess(ctx, w.Processes, subprocess.Spec{
		Argv:      confinement.Argv,
		Isolation: confinement.Isolation,
		Dir:       cwd,
		Env:       env,
		Grace:     ms(p.DisposeGraceMs),
	})
	if err != nil {
		return nil, err
	}
	c := &child{
		config:        p.config,
		process:       process,
		parent:        parent,
		clientVersion: p.info.Version,
		lines:         bufio.NewScanner(process),
		confined:      confined,
	}
	c.lines.Buffer(nil, maxFrameBytes)
	return c, nil
}

func (c *child) open(cwd string) error {
	defer time.AfterFunc(ms(c.StartTimeoutMs), func() {
		c.stop(Silent.Errorf("the agent did not open a session within %d ms (startTimeoutMs)", c.StartTimeoutMs))
	}).Stop()
	hello, err := call[acp.InitializeResponse](c, acp.AgentMethodInitialize, acp.InitializeRequest{
		ProtocolVersion: acp.ProtocolVersionNumber,
		ClientInfo:      &acp.Implementation{Name: "dsh", Version: c.clientVersion},
		// An agent would otherwise put its warnings in its answer.
		ClientCapabilities: acp.ClientCapabilities{
			Session: &acp.ClientSessionCapabilities{Notices: &acp.NoticeCapabilities{}},
		},
	})
	if err != nil {
		return err
	}
	if hello.ProtocolVersion != acp.ProtocolVersionNumber {
		const mismatch = "the agent speaks version %d of the protocol, and dsh speaks %d"
		return Failed.Errorf(mismatch, hello.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	if c.AuthMethod != "" { // Even an agent that is logged in is asked, since its key may have changed.
		login := acp.AuthenticateRequest{MethodId: acp.AuthMethodId(c.AuthMethod)}
		if _, err := call[struct{}](c, acp.AgentMethodAuthenticate, login); errors.Is(err, Failed) {
			return fmt.Errorf("%w: %w", errNoLogin, err)
		} else if err != nil {
			return err
		}
	}
	request := acp.NewSessionRequest{Cwd: cwd, McpServers: []acp.McpServer{}}
	opened, err := call[acp.NewSessionResponse](c, acp.AgentMethodSessionNew, request)
	c.session = opened.SessionId
	if c.ctx.Err() != nil {
		return c.broken()
	}
	if err != nil || c.Mode == "" {
		return err
	}
	return c.setMode(opened.Modes)
}

func (c *child) setMode(modes *acp.SessionModeState) error {
	var offered []string
	if modes != nil {
		for _, mode := range modes.AvailableModes {
			offered = append(offered, string(mode.Id))
		}
	}
	if !slices.Contains(offered, c.Mode) {
		const unknown = "the provider %s has `mode: %s`, but the agent's modes are [%s]"
		return subagent.UnsupportedCapability.Errorf(unknown, c.ProviderName, c.Mode, text.Line(strings.Join(offered, ", "), 300))
	}
	request := acp.SetSessionModeRequest{SessionId: c.session, ModeId: acp.SessionModeId(c.Mode)}
	_, err := call[struct{}](c, acp.AgentMethodSessionSetMode, request)
	return err
}

func (c *child) prompt(task string) (acp.StopReason, error) {
	c.answer.Reset() // A greeting is no part of the answer.
	c.idle = time.AfterFunc(ms(c.IdleTimeoutMs), func() {
		c.stop(Silent.Errorf("the agent sent nothing for %d ms (idleTimeoutMs)", c.IdleTimeoutMs))
	})
	defer c.idle.Stop()
	defer context.AfterFunc(c.ctx, func() {
		params := jsonx.Must(acp.CancelNotification{SessionId: c.session})
		_ = c.send(&jsonrpc.Request{Method: acp.AgentMethodSessionCancel, Params: params})
	})()
	request := acp.PromptRequest{SessionId: c.session, Prompt: []acp.ContentBlock{acp.TextBlock(task)}}
	ended, err := call[acp.PromptResponse](c, acp.AgentMethodSessionPrompt, request)
	if ended.Usage != nil {
		_ = budget.Charge(c.parent, int(ended.Usage.TotalTokens)) // The work is done, so only the next is refused.
	}
	if err == nil && c.turnFailed && ended.StopReason == acp.StopReasonEndTurn {
		err = Failed.Errorf("the agent's turn failed")
	}
	return ended.StopReason, err
}

// call sends a request and serves the child until it answers.
func call[R any](c *child, method string, params any) (result R, err error) {
	id, _ := jsonrpc.MakeID(method) // Each is called once.
	if err = c.ctx.Err(); err == nil {
		err = c.send(&jsonrpc.Request{ID: id, Method: method, Params: jsonx.Must(params)})
	}
	for err == nil && c.lines.Scan() {
		c.received += len(c.lines.Bytes()) + 1
		if c.received > c.MaxOutputBytes {
			return result, Flooded.Errorf("the agent sent more than %d bytes (maxOutputBytes)", c.MaxOutputBytes)
		}
		switch message, _ := jsonrpc.DecodeMessage(c.lines.Bytes()); message := message.(type) {
		case *jsonrpc.Request:
			err = c.serve(message)
		case *jsonrpc.Response:
			if message.ID == id {
				return decode[R](c, method, message)
			}
		default:
			if c.stray++; c.stray > maxStrayLines {
				const noisy = "the agent printed more than %d lines that are not protocol messages"
				return result, Flooded.Errorf(noisy, maxStrayLines)
			}
		}
	}
	if errors.Is(err, Flooded) {
		return result, err
	}
	return result, c.broken()
}

func decode[R any](c *child, method string, response *jsonrpc.Response) (result R, err error) {
	switch cause := context.Cause(c.ctx); {
	case errors.Is(cause, Silent), cause != nil && response.Error != nil:
		return result, c.broken()
	case response.Error != nil:
		err = Failed.Errorf("the agent failed %s: %s", method, text.Line(response.Error.Error(), 900))
		refusal, ok := errors.AsType[*jsonrpc.Error](response.Error)
		if ok && refusal.Code == codeAuthRequired && method != acp.AgentMethodAuthenticate {
			err = fmt.Errorf("%w: %w", errNoLogin, err)
		}
		return result, err
	case json.Unmarshal(response.Result, &result) != nil:
		return result, Failed.Errorf("the agent's answer to %s does not follow the protocol", method)
	}
	return result, nil
}

// broken says why the conversation broke off.
func (c *child) broken() error {
	switch cause := context.Cause(c.ctx); {
	case errors.Is(cause, Silent):
		return cause
	case cause != nil:
		return llm.Cancelled.Errorf("the child was stopped")
	case errors.Is(c.lines.Err(), bufio.ErrTooLong):
		return Flooded.Errorf("the agent sent a line of more than %d MiB", maxFrameBytes>>20)
	}
	return Exited
}

func (c *child) send(message jsonrpc.Message) error {
	frame, err := jsonrpc.EncodeMessage(message)
	if err == nil {
		_, err = c.Write(append(frame, '\n'))
	}
	return err
}

func (c *child) serve(request *jsonrpc.Request) error {
	if c.idle != nil {
		c.idle.Reset(ms(c.IdleTimeoutMs))
	}
	switch {
	case request.Method == acp.ClientMethodSessionUpdate:
		return c.collect(request.Params)
	case !request.IsCall():
		return nil
	case request.Method == acp.ClientMethodSessionRequestPermission:
		answer := acp.RequestPermissionResponse{Outcome: c.decide(request.Params)}
		return c.send(&jsonrpc.Response{ID: request.ID, Result: jsonx.Must(answer)})
	}
	unknown := &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Method not found"}
	return c.send(&jsonrpc.Response{ID: request.ID, Error: unknown})
}

// collect keeps the agent's last message, or all its text if it gives messages no ids.
func (c *child) collect(params json.RawMessage) error {
	// The type of package acp takes many times as long to decode.
	chunk, _ := jsonx.Decode[struct {
		SessionID acp.SessionId `json:"sessionId"`
		Update    struct {
			Kind      string `json:"sessionUpdate"`
			MessageID string `json:"messageId"`
			Content   struct {
				Text string `json:"text"`
			} `json:"content"`
			Meta struct {
				Codex struct {
					ThreadStatus struct {
						Type string `json:"type"`
					} `json:"threadStatus"`
				} `json:"codex"`
			} `json:"_meta"`
		} `json:"update"`
	}](params)
	update := chunk.Update
	if chunk.SessionID == c.session && update.Meta.Codex.ThreadStatus.Type == "systemError" {
		c.turnFailed = true
	}
	if chunk.SessionID != c.session || update.Kind != "agent_message_chunk" || update.Content.Text == "" {
		return nil
	}
	if update.MessageID != "" && update.MessageID != c.messageID {
		if strings.TrimSpace(update.Content.Text) == "" {
			return nil // A blank message must not hide the answer.
		}
		c.messageID = update.MessageID
		c.answer.Reset()
	}
	if c.answer.Len()+len(update.Content.Text) > maxAnswerBytes {
		return Flooded.Errorf("the agent's answer is longer than %d MiB", maxAnswerBytes>>20)
	}
	c.answer.WriteString(update.Content.Text)
	return nil
}

// decide picks an option for this call alone, since an agent may store an answer of
// "always" in the user's own settings.
func (c *child) decide(params json.RawMessage) acp.RequestPermissionOutcome {
	wanted := acp.PermissionOptionKindRejectOnce
	if c.Permission == "allow" {
		wanted = acp.PermissionOptionKindAllowOnce
	}
	var request acp.RequestPermissionRequest
	if c.ctx.Err() == nil && json.Unmarshal(params, &request) == nil {
		for _, option := range request.Options {
			if option.Kind == wanted {
				return acp.NewRequestPermissionOutcomeSelected(option.OptionId)
			}
		}
	}
	return acp.NewRequestPermissionOutcomeCancelled()
}
