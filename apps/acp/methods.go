package acp

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/fault"
)

const badParams fault.Code = "INVALID_PARAMS"

// refusal words err as an editor shows it, which is by its message alone.
func refusal(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, badParams):
		return acp.NewRequestError(-32602, err.Error(), nil)
	case errors.Is(err, session.NotFound):
		return acp.NewRequestError(-32002, err.Error(), nil)
	}
	return acp.NewRequestError(-32603, apps.Explain(err).Error(), map[string]fault.Code{"code": fault.CodeOf(err)})
}

func (s *server) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "deepseek-harness-acp", Title: new("dsh"), Version: s.Version},
		AuthMethods:     []acp.AuthMethod{},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    acp.McpCapabilities{Http: true, Sse: true},
			PromptCapabilities: acp.PromptCapabilities{EmbeddedContext: true, Image: true},
			SessionCapabilities: acp.SessionCapabilities{
				List:   &acp.SessionListCapabilities{},
				Resume: &acp.SessionResumeCapabilities{},
				Close:  &acp.SessionCloseCapabilities{},
			},
		},
	}, nil
}

func (s *server) NewSession(ctx context.Context, r acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	id := acp.SessionId(session.NewID())
	modes, err := s.attach(ctx, place{id, r.Cwd, r.AdditionalDirectories, r.McpServers}, conversation.Create, false)
	return acp.NewSessionResponse{SessionId: id, Modes: modes}, refusal(err)
}

func (s *server) LoadSession(ctx context.Context, r acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	modes, err := s.reattach(ctx, place{r.SessionId, r.Cwd, r.AdditionalDirectories, r.McpServers}, true)
	return acp.LoadSessionResponse{Modes: modes}, refusal(err)
}

func (s *server) ResumeSession(ctx context.Context, r acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	modes, err := s.reattach(ctx, place{r.SessionId, r.Cwd, r.AdditionalDirectories, r.McpServers}, false)
	return acp.ResumeSessionResponse{Modes: modes}, refusal(err)
}

func (s *server) CloseSession(_ context.Context, r acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	t, err := s.thread(r.SessionId)
	if err == nil {
		t.close()
	}
	return acp.CloseSessionResponse{}, refusal(err)
}

func (s *server) Prompt(ctx context.Context, r acp.PromptRequest) (response acp.PromptResponse, _ error) {
	t, err := s.thread(r.SessionId)
	if err == nil {
		response.StopReason, err = t.prompt(ctx, r.Prompt)
	}
	return response, refusal(err)
}

// Cancel stops the work that no prompt is waiting for. The connection has already
// ended the context of any prompt, which then stops its own.
func (s *server) Cancel(_ context.Context, r acp.CancelNotification) error {
	if t, err := s.thread(r.SessionId); err == nil && t.busy.TryLock() {
		defer t.busy.Unlock()
		t.stop()
	}
	return nil
}

func (s *server) SetSessionMode(ctx context.Context, r acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	var response acp.SetSessionModeResponse
	t, err := s.thread(r.SessionId)
	if err != nil {
		return response, refusal(err)
	}
	conv, err := t.open(ctx, conversation.ResumeOrCreate)
	if err != nil {
		return response, refusal(err)
	}
	if err := conv.ChoosePreset(string(r.ModeId)); err != nil {
		return response, refusal(badParams.Errorf("%w", err))
	}
	return response, nil
}

const pageSize = 100

func (s *server) ListSessions(_ context.Context, r acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	response := acp.ListSessionsResponse{Sessions: []acp.SessionInfo{}}
	cwd, from := "", 0
	if r.Cwd != nil {
		cwd = *r.Cwd
	}
	if r.Cursor != nil {
		n, err := strconv.ParseUint(*r.Cursor, 10, 30)
		if err != nil {
			return response, refusal(badParams.Errorf("%.40q is not a cursor from this agent", *r.Cursor))
		}
		from = int(n)
	}
	list, err := s.conversations.List(cwd, from+pageSize+1)
	if len(list) > from+pageSize {
		list, response.NextCursor = list[:from+pageSize], new(fmt.Sprint(from+pageSize))
	}
	for _, stored := range list[min(from, len(list)):] {
		if stored.Problem != "" {
			continue
		}
		info := acp.SessionInfo{SessionId: acp.SessionId(stored.Header.ID), Cwd: stored.Header.Cwd,
			UpdatedAt: new(time.UnixMilli(stored.UpdatedAt).UTC().Format(time.RFC3339))}
		if stored.Title != "" {
			info.Title = &stored.Title
		}
		response.Sessions = append(response.Sessions, info)
	}
	return response, refusal(err)
}

// Authenticate has nothing to do: keys come from dsh's own credentials.
func (*server) Authenticate(context.Context, acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	return acp.AuthenticateResponse{}, nil
}

func (*server) Logout(context.Context, acp.LogoutRequest) (acp.LogoutResponse, error) {
	return acp.LogoutResponse{}, acp.NewMethodNotFound(acp.AgentMethodLogout)
}

func (*server) DeleteSession(context.Context, acp.DeleteSessionRequest) (acp.DeleteSessionResponse, error) {
	return acp.DeleteSessionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionDelete)
}

func (*server) SetSessionConfigOption(
	context.Context, acp.SetSessionConfigOptionRequest,
) (acp.SetSessionConfigOptionResponse, error) {
	return acp.SetSessionConfigOptionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionSetConfigOption)
}
