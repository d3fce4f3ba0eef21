// Package cluster runs subagents on other machines. Temporal queues them, notices dead workers and
// keeps the results; a git remote, the exchange, carries the files. Only dsh-cluster links it.
//
// The coordinator is the process that runs the script. A worker runs each child as an ordinary
// subagent of its own, in a worktree.
package cluster

import (
	"cmp"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// The codes of a child that a cluster could not run.
const (
	Unreachable    fault.Code = "TEMPORAL_UNAVAILABLE"
	ExchangeFailed fault.Code = "EXCHANGE_FAILED"
	TooLarge       fault.Code = "PAYLOAD_TOO_LARGE"
	WorkerFailed   fault.Code = "WORKER_FAILED"
)

// The codes of notices.
const (
	noExchange   fault.Code = "NO_EXCHANGE"
	noWorker     fault.Code = "NO_WORKER"
	restarted    fault.Code = "CHILD_RESTARTED"
	paused       fault.Code = "WORKERS_PAUSED"
	serverAway   fault.Code = "TEMPORAL_AWAY"
	exchangeAway fault.Code = "EXCHANGE_AWAY"
)

// localProvider is the provider whose children a cluster takes over, and that a worker runs them with.
const localProvider = "spawn"

// configKey gives the commands the row's config, with the flags laid over it.
const configKey cordis.Key[config] = "cluster"

type config struct {
	Address            string `json:"address,omitzero" doc:"Temporal's HOST:PORT; without one, children stay on this machine"`
	Namespace          string `json:"namespace,omitzero" doc:"Temporal's namespace"`
	TaskQueue          string `json:"taskQueue,omitzero" doc:"the task queue that the workers poll"`
	Exchange           string `json:"exchange,omitzero" doc:"the git remote through which files travel"`
	ProviderName       string `json:"providerName,omitzero" doc:"what other rows call this subagent provider"`
	Workflows          bool   `json:"workflows,omitzero" doc:"send the children of workflows and Ralph loops that would use spawn"`
	MaxChildren        int    `json:"maxChildren,omitzero" min:"1" doc:"how many children of one run are sent at a time"`
	HeartbeatTimeoutMs int    `json:"heartbeatTimeoutMs,omitzero" min:"3000" doc:"how long a worker may be silent before its child starts again, in ms"`
}

// Flags holds what the command line says. It wins over the row.
type Flags struct {
	given config
	// isWorker keeps a worker's own children with it: in the queue, they could wait for their parent's slot.
	isWorker bool
}

func (f *Flags) over(row config) config {
	row.Address = cmp.Or(f.given.Address, row.Address)
	row.Namespace = cmp.Or(f.given.Namespace, row.Namespace)
	row.TaskQueue = cmp.Or(f.given.TaskQueue, row.TaskQueue)
	row.Exchange = cmp.Or(f.given.Exchange, row.Exchange)
	row.MaxChildren = cmp.Or(f.given.MaxChildren, row.MaxChildren)
	return row
}

const (
	defaultTaskQueue   = "dsh"
	defaultMaxChildren = 64
)

// Plugin registers the subagent provider, if the row or the flags name a server. It connects on first use.
func Plugin(flags *Flags) plugin.Definition {
	defaults := config{
		TaskQueue: defaultTaskQueue, ProviderName: "temporal", Workflows: true,
		MaxChildren: defaultMaxChildren, HeartbeatTimeoutMs: 30_000,
	}
	return plugin.Define("cluster", defaults, func(c *cordis.Context, row config) error {
		config := flags.over(row)
		switch {
		case flags.isWorker:
			return configKey.Provide(c, config)
		case config.Address != "":
			return coordinate(c, config)
		case *flags != (Flags{}):
			return errors.New("the cluster's flags need a server: add --temporal ADDRESS")
		}
		return nil
	}, subagent.Key, session.Key, launch.Key)
}
