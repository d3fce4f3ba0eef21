package wire

import "github.com/dsh-go/dsh/runtime/abi"

// ProvideCompaction makes the plugin a strategy of compaction: it writes what takes the place of a
// conversation's older messages. If it gives no text or fails, the next strategy is asked, and last the model.
//
// Service: none. Grant: compaction.
const ProvideCompaction abi.Hook[CompactionStrategy, CompactionRequest, Checkpoint] = "compaction.provide"

// CompactionStrategy describes a strategy.
type CompactionStrategy struct {
	TimeoutMs int64 `json:"timeoutMs,omitzero" min:"1" doc:"how long an answer may take; 30 s if left out"`
}

// CompactionRequest is the start of a conversation that has to become shorter.
type CompactionRequest struct {
	Agent    Agent      `json:"agent"`
	Messages []*Message `json:"messages" doc:"the oldest first; an earlier checkpoint has the source.plugin compact"`
	Tokens   int        `json:"tokens" doc:"about how many they take; the checkpoint must take fewer"`
}

// Checkpoint is what a model reads in the place of some messages.
type Checkpoint struct {
	Text string `json:"text,omitzero"`
	Keep int    `json:"keep,omitzero" doc:"how many of the last messages stay as they are; a tool's result keeps its call too"`
}
