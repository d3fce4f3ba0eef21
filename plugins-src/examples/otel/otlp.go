package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// In OTLP/JSON, ids are hexadecimal, enums are numbers, and 64-bit numbers are strings.
const (
	internalKind = 1
	clientKind   = 3
	errorStatus  = 2
)

type object = map[string]any

type span struct {
	TraceID    string   `json:"traceId"`
	SpanID     string   `json:"spanId"`
	ParentID   string   `json:"parentSpanId,omitzero"`
	Name       string   `json:"name"`
	Kind       int      `json:"kind"`
	Start      int64    `json:"startTimeUnixNano,string"`
	End        int64    `json:"endTimeUnixNano,string"`
	Attributes []object `json:"attributes"`
	Status     object   `json:"status,omitzero"`
}

func text(key, value string) object { return object{"key": key, "value": object{"stringValue": value}} }

func number(key string, value int) object {
	return object{"key": key, "value": object{"intValue": fmt.Sprint(value)}}
}

// trace is one turn. Its ids follow from the log, so sending it twice adds nothing.
type trace struct {
	session string
	turn    int
}

func (t trace) id(part any, bytes int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %v", t.session, t.turn, part))
	return hex.EncodeToString(sum[:bytes])
}

func (t trace) span(start, end wire.LogEntry, operation, subject, failure string, attributes ...object) span {
	s := span{
		TraceID: t.id("trace", 16), SpanID: t.id(end.Seq, 8), ParentID: t.id("turn", 8),
		Name: operation + " " + subject, Kind: internalKind, Start: start.Time * 1e6, End: end.Time * 1e6,
	}
	s.Attributes = []object{text("gen_ai.operation.name", operation), text("gen_ai.conversation.id", t.session)}
	s.Attributes = append(s.Attributes, attributes...)
	switch operation {
	case "invoke_agent":
		s.SpanID, s.ParentID = s.ParentID, ""
	case "chat":
		s.Kind = clientKind
	}
	if failure != "" {
		s.Attributes, s.Status = append(s.Attributes, text("error.type", failure)), object{"code": errorStatus}
	}
	return s
}

func envelope(service string, spans []span) object {
	return object{"resourceSpans": []object{{
		"resource":   object{"attributes": []object{text("service.name", service)}},
		"scopeSpans": []object{{"scope": object{"name": "dsh"}, "spans": spans}},
	}}}
}
