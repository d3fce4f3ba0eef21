// Package modeltest plays a chat-completions API on loopback. The model is the
// only thing that the tests script.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// Reply is what the model says.
type Reply struct {
	Text, Reasoning string
	Calls           []Call
	Finish          string // the finish_reason, if not the natural one
	Status          int    // fails the request, with Text as the message
	Hang            bool   // sends the content, then waits for the client to leave
	PromptTokens    int    // reported usage; a quarter of the request's bytes if zero
}

// Call is a tool call. Args is encoded as JSON, unless it is a string.
type Call struct {
	ID, Tool string
	Args     any
}

// Say is a reply in words.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply with one tool call.
func Use(tool string, args any) Reply { return Reply{Calls: []Call{{Tool: tool, Args: args}}} }

// Script answers a request. It may block, and is called concurrently.
type Script func(*Request) Reply

// Steps answers each conversation's nth request with the nth reply, and any
// later one with the last.
func Steps(replies ...Reply) Script {
	return func(r *Request) Reply { return replies[min(r.Step(), len(replies)-1)] }
}

// Request is a request as the API received it.
type Request struct {
	Context  context.Context `json:"-"` // ends when the client leaves
	Header   http.Header     `json:"-"`
	Body     []byte          `json:"-"`
	Model    string          `json:"model"`
	Messages []Message       `json:"messages"`
	Tools    []ToolCall      `json:"tools"`
}

// Message is one entry of a request's conversation.
type Message struct {
	Role       string     `json:"role"`
	Content    *string    `json:"content"`
	Images     []string   `json:"-"` // These are the URLs of its image parts.
	Reasoning  *string    `json:"reasoning_content"`
	ToolCalls  []ToolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
}

// ToolCall is a call in a message, or a tool on offer, as the API spells it.
type ToolCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// SessionID returns the session that the request was made for.
func (r *Request) SessionID() string { return r.Header.Get("x-deepseek-harness-session-id") }

// Texts returns the contents of the messages with a role.
func (r *Request) Texts(role string) (texts []string) {
	for _, m := range r.Messages {
		if m.Role == role {
			texts = append(texts, *m.Content)
		}
	}
	return texts
}

// Step counts the assistant messages so far.
func (r *Request) Step() int { return len(r.Texts("assistant")) }

// Mentions reports whether any user message contains text.
func (r *Request) Mentions(text string) bool {
	return strings.Contains(strings.Join(r.Texts("user"), "\n"), text)
}

// LastResult returns the latest tool result, or "".
func (r *Request) LastResult() string {
	results := append([]string{""}, r.Texts("tool")...)
	return results[len(results)-1]
}

// ToolNames lists the tools on offer.
func (r *Request) ToolNames() (names []string) {
	for _, tool := range r.Tools {
		names = append(names, tool.Function.Name)
	}
	return names
}

// check refuses what the real API refuses.
func (r *Request) check() error {
	var open []string
	for i, m := range r.Messages {
		at := slices.Index(open, m.ToolCallID)
		switch {
		case m.Content == nil:
			return fmt.Errorf("message %d has no content", i)
		case m.ToolCalls != nil && len(m.ToolCalls) == 0:
			return fmt.Errorf("message %d has an empty tool_calls", i)
		case m.Role == "tool" && at < 0:
			return fmt.Errorf("message %d answers no call", i)
		case m.Role == "tool":
			open = slices.Delete(open, at, at+1)
		case len(open) > 0:
			return fmt.Errorf("calls %q are unanswered at message %d", open, i)
		}
		for _, call := range m.ToolCalls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 || len(r.Messages) == 0 {
		return fmt.Errorf("the conversation is empty or leaves calls %q unanswered", open)
	}
	return nil
}

// Server is a running scripted model. A request that the real API would refuse
// fails the test.
type Server struct {
	URL string

	mu       sync.Mutex
	requests []*Request
}

// Start serves script until the test ends.
func Start(t testing.TB, script Script) *Server {
	s := new(Server)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		if !strings.HasSuffix(raw.URL.Path, "/chat/completions") {
			http.NotFound(w, raw)
			return
		}
		body, err := io.ReadAll(raw.Body)
		if err != nil {
			return // the client has gone
		}
		r := &Request{Context: raw.Context(), Header: raw.Header, Body: body}
		if err = json.Unmarshal(body, r); err == nil {
			err = r.check()
		}
		if err != nil {
			t.Errorf("the API would refuse a request: %v", err)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.mu.Lock()
		s.requests = append(s.requests, r)
		n := len(s.requests)
		s.mu.Unlock()
		script(r).send(w, r, n)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.URL = server.URL
	return s
}

// Requests returns what has been received so far.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Forget drops the requests so far, for a test that measures memory.
func (s *Server) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}

type object = map[string]any

func (reply Reply) send(w http.ResponseWriter, r *Request, n int) {
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
		_, _ = w.Write(jsonx.Must(object{"error": object{"message": reply.Text}}))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(choice, usage object) {
		fmt.Fprintf(w, "data: %s\n\n", jsonx.Must(object{"choices": []object{choice}, "usage": usage}))
	}
	finish, calls := "stop", make([]ToolCall, len(reply.Calls))
	for i, call := range reply.Calls {
		finish, calls[i] = "tool_calls", ToolCall{Index: i, ID: cmp.Or(call.ID, fmt.Sprintf("call-%d-%d", n, i))}
		arguments, raw := call.Args.(string)
		if !raw {
			arguments = string(jsonx.Must(call.Args))
		}
		calls[i].Function.Name, calls[i].Function.Arguments = call.Tool, arguments
	}
	delta := object{"reasoning_content": reply.Reasoning, "content": reply.Text, "tool_calls": calls}
	event(object{"delta": delta}, nil)
	if reply.Hang {
		w.(http.Flusher).Flush()
		<-r.Context.Done()
		return
	}
	usage := object{"prompt_tokens": cmp.Or(reply.PromptTokens, len(r.Body)/4), "completion_tokens": 10}
	event(object{"delta": object{}, "finish_reason": cmp.Or(reply.Finish, finish)}, usage)
	fmt.Fprint(w, "data: [DONE]\n\n")
}
