package llm

import (
	"errors"

	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of the seam and of failed requests.
const (
	DuplicateAdapter      fault.Code = "DUPLICATE_ADAPTER"
	NoAdapter             fault.Code = "NO_ADAPTER"
	MissingCredential     fault.Code = "MISSING_CREDENTIAL"
	InvalidCredential     fault.Code = "INVALID_CREDENTIAL"
	UnsupportedEffort     fault.Code = "UNSUPPORTED_REASONING_EFFORT"
	Auth                  fault.Code = "AUTH"
	Quota                 fault.Code = "QUOTA"
	RateLimit             fault.Code = "RATE_LIMIT"
	InvalidRequest        fault.Code = "INVALID_REQUEST"
	ContextWindowExceeded fault.Code = "CONTEXT_WINDOW_EXCEEDED"
	Server                fault.Code = "SERVER"
	Overloaded            fault.Code = "INSUFFICIENT_SYSTEM_RESOURCE"
	Timeout               fault.Code = "TIMEOUT"
	Cancelled             fault.Code = "ABORTED"
	Transport             fault.Code = "TRANSPORT"
	StreamClosed          fault.Code = "STREAM_CLOSED"
	MalformedResponse     fault.Code = "MALFORMED_RESPONSE"
	EmptyResponse         fault.Code = "EMPTY_RESPONSE"
)

// IsOutage reports whether a code says that the provider cannot serve anyone for now,
// whatever the request. Such a failure is waited out, and halts long work if it lasts.
func IsOutage(code fault.Code) bool {
	switch code {
	case RateLimit, Server, Overloaded, Timeout, Transport, StreamClosed:
		return true
	}
	return false
}

// Failure is a failed request, in the form that is logged.
type Failure struct {
	Message      string     `json:"message"`
	Code         fault.Code `json:"code"`
	Status       int        `json:"status,omitzero"`
	RetryAfterMs int64      `json:"providerRetryAfterMs,omitzero"`
	RequestID    string     `json:"requestId,omitzero"`
	// MaxRetries is set by an adapter that doubts that waiting will help, as with an
	// address that has never answered. A policy's own limit takes its place.
	MaxRetries *int `json:"-"`
}

func (f *Failure) Error() string { return f.Message }

// Unwrap exposes the code.
func (f *Failure) Unwrap() error { return f.Code }

// FailureOf returns the failure in err, or makes one from its code and message.
func FailureOf(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Message: err.Error(), Code: fault.CodeOf(err)}
}
