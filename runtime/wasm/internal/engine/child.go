package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"
)

// Some of the compiler's work is quadratic in the size of a function, and it can
// panic where that cannot be recovered. So a child process does it, within a
// budget that grows with the module. A Go guest takes about 30 MiB and 0.6 s for each MiB.
const (
	compilerName = "dsh-wasm-compiler"

	baseMemory, memoryPerMb    = 512 << 20, 40 << 20
	baseTime, compileTimePerMb = 5 * time.Second, 15 * time.Second // of the processor; the race detector takes 4 s a MiB
	maxBudgetedMb              = 32                                // the rest of a module can only be data
)

// buildInChild is [build] in a process of its own.
func buildInChild(ctx context.Context, dir string, module []byte) error {
	program := "/proc/self/exe" // this very build, even after an upgrade
	if runtime.GOOS != "linux" {
		program, _ = os.Executable()
	}
	var complaint bytes.Buffer
	child := exec.CommandContext(ctx, program)
	child.Args, child.Env = []string{compilerName, dir}, []string{}
	child.Stdin, child.Stderr = bytes.NewReader(module), &complaint
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the parent to act on
	if err := child.Run(); err != nil {
		reason, _, _ := strings.Cut(complaint.String(), "\n")
		return cmp.Or(context.Cause(ctx), errors.New(cmp.Or(reason, "the compiler failed: "+err.Error())))
	}
	return nil
}

// ServeIfCompiler returns at once, unless this process is the child of a [Compiler].
func ServeIfCompiler() {
	if len(os.Args) != 2 || os.Args[0] != compilerName {
		return
	}
	debug.SetGCPercent(30) // most of its heap is output, which it keeps
	parent := os.Getppid()
	module, err := io.ReadAll(os.Stdin)
	if err == nil {
		outcome := make(chan error)
		go func() { outcome <- watchBudget(parent, min(len(module)>>20, maxBudgetedMb)) }()
		go func() { outcome <- build(context.Background(), os.Args[1], module) }()
		err = <-outcome
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// watchBudget returns when this process has overspent, or its parent has gone.
func watchBudget(parent, moduleMb int) error {
	memory, processor := uint64(baseMemory+moduleMb*memoryPerMb), baseTime+time.Duration(moduleMb)*compileTimePerMb
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for ; os.Getppid() == parent; time.Sleep(10 * time.Millisecond) {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		metrics.Read(mapped)
		switch {
		case mapped[0].Value.Uint64() > memory:
			return fmt.Errorf("compiling it takes over %d MiB of memory: split its largest functions", memory>>20)
		case time.Duration(usage.Utime.Nano()+usage.Stime.Nano()) > processor:
			return fmt.Errorf("compiling it takes over %s: split its largest functions", processor)
		}
	}
	return errors.New("the parent has gone")
}
