package web

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	maxHits    = 50
	pageEvents = 200
)

// inspect gives as much of a damaged log as can be read.
func (s *server) inspect(id string) (session.Header, []session.Event, error) {
	sessions, err := apps.Need(s.c(), session.Key)
	if err != nil {
		return session.Header{}, nil, err
	}
	header, events, err := sessions.Inspect(id)
	if errors.Is(err, session.Corrupt) && len(events) > 0 {
		err = nil
	}
	return header, events, err
}

type document struct {
	Text string `json:"text"`
}

func (s *server) search(_ context.Context, in document) ([]session.Hit, error) {
	store, err := apps.Need(s.c(), session.StoreKey)
	if err != nil {
		return nil, err
	}
	return store.Search(in.Text, session.Query{TopLevel: true, Limit: maxHits})
}

type exporting struct {
	ref
	Markdown bool `json:"markdown"`
}

func (s *server) export(_ context.Context, in exporting) (document, error) {
	header, events, err := s.inspect(in.Session)
	if err != nil || in.Markdown {
		return document{transcript.Of(events).Markdown(header)}, err
	}
	store, err := apps.Need(s.c(), session.StoreKey)
	if err != nil {
		return document{}, err
	}
	var log strings.Builder
	err = logfile.Export(&log, store, header, events)
	return document{log.String()}, err
}

type itemRef struct {
	ref
	At int `json:"at"`
}

// item returns the whole of an item that was clipped.
func (s *server) item(_ context.Context, in itemRef) (transcript.Item, error) {
	_, events, err := s.inspect(in.Session)
	if items := transcript.Of(events).Items; in.At >= 0 && in.At < len(items) {
		return items[in.At], nil
	}
	return transcript.Item{}, errors.Join(err, fault.Code("NO_SUCH_ITEM").Errorf("there is no such item"))
}

type eventQuery struct {
	ref
	Text  string `json:"text"`
	Start int    `json:"start"` // how many matches to skip
}

type eventPage struct {
	Total int        `json:"total"`
	Rows  []eventRow `json:"rows"`
}

type eventRow struct {
	Seq     int    `json:"seq"`
	Time    int64  `json:"time"`
	Type    string `json:"type"`
	Summary string `json:"summary"`
}

// events returns a page of the events whose type or data holds a text. Chunks are
// left out, unless their type is asked for.
func (s *server) events(_ context.Context, in eventQuery) (page eventPage, err error) {
	_, events, err := s.inspect(in.Session)
	wanted := strings.ToLower(strings.TrimSpace(in.Text))
	encoded := bytes.TrimSuffix(jsonx.Must(wanted)[1:], []byte(`"`)) // as it would stand inside a string
	matches := func(e session.Event) bool {
		if strings.Contains(e.Type, wanted) {
			return true
		}
		data := bytes.ToLower(e.Data)
		return bytes.Contains(data, encoded) || bytes.Contains(data, []byte(wanted))
	}
	for _, e := range events {
		if session.AssistantChunk.Is(e) && wanted != e.Type || !matches(e) {
			continue
		}
		page.Total++
		if page.Total > in.Start && len(page.Rows) < pageEvents {
			page.Rows = append(page.Rows, eventRow{e.Seq, e.Time, e.Type, transcript.Summary(e)})
		}
	}
	return page, err
}

type eventRef struct {
	ref
	Seq int `json:"seq"`
}

func (s *server) event(_ context.Context, in eventRef) (document, error) {
	_, events, err := s.inspect(in.Session)
	if err != nil {
		return document{}, err
	}
	if in.Seq < 0 || in.Seq >= len(events) {
		return document{}, fault.Code("NO_SUCH_EVENT").Errorf("there is no such event")
	}
	return document{string(jsonx.Pretty(jsonx.Must(events[in.Seq])))}, nil
}

type stepRef struct {
	ref
	session.Step
}

// request returns the body of a step's last attempt, byte for byte.
func (s *server) request(_ context.Context, in stepRef) (document, error) {
	header, events, err := s.inspect(in.Session)
	if err != nil {
		return document{}, err
	}
	models, err := apps.Need(s.c(), llm.Key)
	if err != nil {
		return document{}, err
	}
	var request *llm.Request
	for past, err := range session.Requests(header, events) {
		if request != nil && past.Step != in.Step {
			break
		}
		if err != nil {
			return document{}, err
		}
		if past.Step == in.Step {
			request = past.Request
		}
	}
	if request == nil {
		return document{}, fault.Code("NO_SUCH_REQUEST").Errorf("that step made no request")
	}
	route, err := models.Resolve(request.Config)
	if err != nil {
		return document{}, err
	}
	store, err := apps.Need(s.c(), session.StoreKey)
	if err != nil {
		return document{}, err
	}
	request.Images = session.ImagesOf(store, header.ID)
	return document{string(route.Encode(request))}, nil
}
