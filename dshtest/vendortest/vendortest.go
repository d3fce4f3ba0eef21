// Package vendortest has stand-ins for the APIs of Anthropic, OpenAI and Gemini. Each answers
// from a script, and refuses what its vendor documents that it refuses.
package vendortest

import (
	"encoding/base64"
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

// Key is the only API key that the stand-ins take.
const Key = "vendor-test-key"

// Every reply reports this usage.
const (
	InputTokens     = 100 // Cached tokens are not among these.
	CachedTokens    = 40
	OutputTokens    = 30
	ReasoningTokens = 10
)

// Reply is a model's answer, unless Raw is set.
type Reply struct {
	Reasoning, Text string
	Calls           []Call
	Raw             string // It is the whole body.
	Status          int    // It goes with Raw, and is 200 by default.
}

// Call is a tool call.
type Call struct{ Tool, Args string }

// Vendor is one API.
type Vendor struct {
	Name, Model        string
	KeyEnv, BaseURLEnv string

	// Stream returns the server-sent events of a server's nth reply.
	Stream func(reply Reply, n int) string
	check  func(r *http.Request, body []byte) error
}

// Vendors lists the three, each with a current model.
func Vendors() []Vendor { return []Vendor{Anthropic(), OpenAI(), Gemini()} }

// Server is a running stand-in.
type Server struct {
	URL string
	Env []string // These variables lead dsh to it.

	mu     sync.Mutex
	bodies []string
}

// Start serves the replies in order, and then repeats the last. A request that it refuses fails the test.
func (v Vendor) Start(t testing.TB, replies ...Reply) *Server {
	s := new(Server)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client has gone.
		}
		n := s.record(body)
		reply := replies[min(n, len(replies)-1)]
		if err := v.check(r, body); err != nil {
			t.Errorf("%s refuses: %v\n%s", v.Name, err, body)
			reply = Reply{Status: http.StatusBadRequest, Raw: `{"error":{"message":"refused"}}`}
		}
		if reply.Status != 0 {
			http.Error(w, reply.Raw, reply.Status)
			return
		}
		if reply.Raw == "" {
			reply.Raw = v.Stream(reply, n)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, reply.Raw) // The client may have gone.
	}))
	t.Cleanup(server.Close)
	s.URL, s.Env = server.URL, []string{v.KeyEnv + "=" + Key, v.BaseURLEnv + "=" + server.URL}
	return s
}

func (s *Server) record(body []byte) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodies = append(s.bodies, string(body))
	return len(s.bodies) - 1
}

// Bodies returns the requests so far.
func (s *Server) Bodies() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

// Sign returns the signature or encrypted form that a vendor gives some reasoning.
func Sign(vendor, reasoning string) string {
	return base64.StdEncoding.EncodeToString([]byte(vendor + " signed " + reasoning))
}

func isSignedBy(vendor, signature string) bool {
	plain, err := base64.StdEncoding.DecodeString(signature)
	return err == nil && strings.HasPrefix(string(plain), vendor+" signed ")
}

type object = map[string]any

// events collects a stream.
type events struct{ strings.Builder }

func (e *events) add(kind string, data object) {
	if kind != "" {
		data["type"] = kind
		fmt.Fprintf(e, "event: %s\r\n", kind)
	}
	fmt.Fprintf(e, "data: %s\r\n\r\n", jsonx.Must(data))
}

// halves cuts a text into two deltas.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func checkSchema(schema object) error {
	if schema["type"] != "object" || schema["properties"] == nil {
		return fmt.Errorf("the schema %v is not that of an object", schema)
	}
	if schema["anyOf"] != nil || schema["oneOf"] != nil || schema["allOf"] != nil {
		return fmt.Errorf("the schema %v has alternatives at its top level", schema)
	}
	return nil
}
