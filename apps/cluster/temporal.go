package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc/codes"

	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	// callLimit bounds one call to the server, with the SDK's own retries.
	callLimit = 10 * time.Second
	apiKey    = "TEMPORAL_API_KEY"
)

// dial connects as Temporal's own tools do, from its config file and its variables.
func dial(ctx context.Context, c *cordis.Context, config config) (client.Client, error) {
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: environment{c, config}})
	if err != nil {
		return nil, fmt.Errorf("cannot read Temporal's settings: %w", err)
	}
	if options.Namespace == "" {
		options.Namespace = client.DefaultNamespace
	}
	// The SDK logs each retry. What a person needs of that is said once, in dsh's own words.
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	server, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, Unreachable.Errorf("cannot reach Temporal at %s: %w", config.Address, err)
	}
	request := &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace}
	if _, err := server.WorkflowService().DescribeNamespace(ctx, request); err != nil {
		server.Close()
		return nil, Unreachable.Errorf("cannot use the namespace %q at %s: %w", options.Namespace, config.Address, err)
	}
	return server, nil
}

// environment is what Temporal's variables are read from. It leaves out a project's .env, with
// which a cloned repository could turn TLS off.
type environment struct {
	c *cordis.Context
	config
}

func (e environment) Environ() (entries []string) {
	for name := range launch.Key.Use(e.c).Env.All() {
		if value, ok := e.LookupEnv(name); ok {
			entries = append(entries, name+"="+value)
		}
	}
	return entries
}

func (e environment) LookupEnv(name string) (string, bool) {
	value := launch.Key.Use(e.c).Env.GetOwn(name)
	switch {
	case name == "TEMPORAL_ADDRESS":
		value = e.Address
	case name == "TEMPORAL_NAMESPACE" && e.Namespace != "":
		value = e.Namespace
	case name == apiKey:
		if stored, source := credentials.Lookup(e.c, name); source != credentials.FromProjectEnv {
			value = stored
		}
	}
	return value, value != ""
}

// describe returns the state of a workflow, or of its latest run if runID is empty.
func describe(
	ctx context.Context, server client.Client, id, runID string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	//nolint:staticcheck // Its successor reads the search attributes without a check that the answer has any.
	return server.DescribeWorkflowExecution(ctx, id, runID)
}

// isTransient reports whether a call may succeed once the server is back.
func isTransient(err error) bool {
	if errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	status, ok := errors.AsType[serviceerror.ServiceError](err)
	if !ok {
		return false
	}
	switch status.Status().Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Aborted, codes.Internal, codes.Canceled:
		return true
	}
	return false
}

func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
