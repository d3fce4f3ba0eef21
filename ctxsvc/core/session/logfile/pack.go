package logfile

import (
	"bytes"
	"errors"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// packedRow stands for consecutive deltas of one block.
type packedRow struct {
	Type  string     `json:"type"`
	Seq0  int        `json:"seq0"`
	Time0 int64      `json:"time0"`
	Data  packedData `json:"data"`
}

type packedData struct {
	session.Step
	Index int      `json:"index"`
	Gaps  []int64  `json:"dt"`
	Texts []string `json:"texts,omitzero"`
	ID    string   `json:"id,omitzero"`
	Name  string   `json:"name,omitzero"`
	Args  []string `json:"args,omitzero"`
}

const minPacked = 3

func deltaType(rowType string) llm.ChunkType {
	switch rowType {
	case "text-chunks":
		return llm.TextDelta
	case "reasoning-chunks":
		return llm.ReasoningDelta
	case "tool-call-chunks":
		return llm.ToolCallDelta
	}
	return ""
}

// payload returns the data of the event that holds one piece of the row.
func (r *packedRow) payload(piece string) []byte {
	chunk := llm.Chunk{Type: deltaType(r.Type), Index: r.Data.Index, Text: piece}
	if chunk.Type == llm.ToolCallDelta {
		chunk.Text, chunk.ID, chunk.Name, chunk.ArgumentsDelta = "", r.Data.ID, r.Data.Name, piece
	}
	return jsonx.Must(session.Chunk{Step: r.Data.Step, Chunk: chunk})
}

// pack returns a row for the first n events, or 0 if too few belong in one. An
// event belongs only if it would be unpacked to the very same bytes.
func pack(events []session.Event) (row *packedRow, n int) {
	var pieces []string
	for ; n < len(events) && session.AssistantChunk.Is(events[n]) && !events[n].Ignorable; n++ {
		e := events[n]
		data, _ := session.AssistantChunk.Read(e)
		if n == 0 {
			rowType := strings.TrimSuffix(string(data.Chunk.Type), "-delta") + "-chunks"
			shared := packedData{Step: data.Step, Index: data.Chunk.Index, ID: data.Chunk.ID, Name: data.Chunk.Name}
			row = &packedRow{rowType, e.Seq, e.Time, shared}
		}
		piece := data.Chunk.Text + data.Chunk.ArgumentsDelta
		repeated := len(row.Data.ID) + len(row.Data.Name)
		if deltaType(row.Type) == "" || repeated > maxRepeatedBytes || !bytes.Equal(row.payload(piece), e.Data) {
			break
		}
		pieces = append(pieces, piece)
		if n > 0 {
			row.Data.Gaps = append(row.Data.Gaps, e.Time-events[n-1].Time)
		}
	}
	if n < minPacked {
		return nil, 0
	}
	*row.pieces() = pieces
	return row, n
}

func (r *packedRow) pieces() *[]string {
	if deltaType(r.Type) == llm.ToolCallDelta {
		return &r.Data.Args
	}
	return &r.Data.Texts
}

// maxRepeatedBytes bounds what a row repeats in each event, so that a small file
// cannot unpack to a huge log.
const maxRepeatedBytes = 512

func (l *eventList) unpack(line []byte) error {
	if bytes.Count(line, []byte(","))/2 > l.room/eventBytes { // Each piece comes with two commas.
		return errTooLarge
	}
	row, err := jsonx.Decode[packedRow](line)
	if err != nil {
		return err
	}
	pieces := *row.pieces()
	if len(pieces) != len(row.Data.Gaps)+1 || len(row.Data.ID)+len(row.Data.Name) > maxRepeatedBytes {
		return errors.New("the row of chunks is malformed")
	}
	time := row.Time0
	for i, piece := range pieces {
		if i > 0 {
			time += row.Data.Gaps[i-1]
		}
		e := session.Event{Type: string(session.AssistantChunk), Seq: row.Seq0 + i, Time: time}
		e.Data = row.payload(piece)
		if err := l.add(e); err != nil {
			return err
		}
	}
	return nil
}
