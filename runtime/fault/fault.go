// Package fault gives errors the stable codes that models, plugins and scripts
// rely on.
package fault

import (
	"errors"
	"fmt"
)

// Code names a kind of failure. It is also an error, so errors.Is(err, code)
// tests for it.
type Code string

// Unknown is the code of an error that has none.
const Unknown Code = "UNKNOWN"

func (c Code) Error() string { return string(c) }

// Errorf returns an error with this code. It wraps with %w as fmt.Errorf does, and
// args are the parameters of its [Message].
func (c Code) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: c, Message: err.Error(), cause: &formatted{err, args}}
}

// Error is a failure with a code. It keeps both across logs and plugin boundaries.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	cause   error
}

func (e *Error) Error() string { return e.Message }

// Unwrap exposes the code, then the cause.
func (e *Error) Unwrap() []error {
	if e.cause == nil {
		return []error{e.Code}
	}
	return []error{e.Code, e.cause}
}

// CodeOf returns the outermost code in err, or [Unknown].
func CodeOf(err error) Code {
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	return Unknown
}

// From flattens err into its code and whole message.
func From(err error) *Error { return &Error{Code: CodeOf(err), Message: err.Error(), cause: err} }
