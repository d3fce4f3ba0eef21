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
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Some of the compiler's work is quadratic in the size of a function, and it can
// panic where that cannot be recovered. So a child process does it, within a
// budget that grows with the module. A Go guest takes about 30 MiB and 0.6 s for each MiB,
// or 4 s under the race detector. Times are the processor's.
const (
	compilerName   = "dsh-wasm-compiler"
	archiveFD      = 3 // the first of the extra files
	parentVariable = "DSH_COMPILER_PARENT"
	noParent       = "none"              // the child outlives its parent
	verdictMark    = "dsh-wasm-verdict:" // the child prints this, and then what is wrong with the module

	baseMemory, memoryPerMb    = 512 << 20, 40 << 20
	baseTime, compileTimePerMb = 5 * time.Second, 15 * time.Second
	maxBudgetedMb              = 32 // or padding would buy any budget
)

// ErrNoVerdict says nothing about the module: the child could not start, or was killed.
var ErrNoVerdict = errors.New("the compiler's process failed")

func childCommand(ctx context.Context, output *os.File, parent string) *exec.Cmd {
	program := "/proc/self/exe" // this very build, even after an upgrade
	if runtime.GOOS != "linux" {
		program, _ = os.Executable()
	}
	child := exec.CommandContext(ctx, program)
	// With this process's arguments and environment, it gets as far as this one has.
	child.Args = append([]string{compilerName}, os.Args[1:]...)
	child.Env = append(os.Environ(), parentVariable+"="+parent)
	child.ExtraFiles = []*os.File{output}
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the parent to act on
	return child
}

// buildInChild is [build] in a process of its own.
func buildInChild(ctx context.Context, output *os.File, module []byte) error {
	child := childCommand(ctx, output, strconv.Itoa(os.Getpid()))
	child.Stdin = bytes.NewReader(module)
	printed, err := child.Output()
	if _, verdict, served := strings.Cut(string(printed), verdictMark); served && verdict == "" {
		return nil
	} else if served {
		return errors.New(verdict)
	}
	reason := "the program must call wasm.ServeIfCompiler before it does anything else"
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		complaint, _, _ := strings.Cut(string(exit.Stderr), "\n")
		reason = cmp.Or(complaint, exit.Error())
	} else if err != nil {
		reason = err.Error()
	}
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %s", ErrNoVerdict, reason))
}

// ServeIfCompiler returns at once, unless this process is the child of a [Compiler].
func ServeIfCompiler() {
	if len(os.Args) == 0 || os.Args[0] != compilerName {
		return
	}
	debug.SetGCPercent(30) // most of its heap is output, which it keeps
	output, outcome := os.NewFile(archiveFD, archiveFile), make(chan error)
	module, err := io.ReadAll(os.Stdin)
	if err == nil {
		go func() { outcome <- watchBudget(output, min(len(module)>>20, maxBudgetedMb)) }()
		go func() { outcome <- build(context.Background(), output, module) }()
		err = <-outcome
	}
	switch {
	case unwanted(output): // Being stopped says nothing about the module.
	case err != nil:
		fmt.Print(verdictMark, err)
	default:
		fmt.Print(verdictMark)
	}
	syscall.Exit(0) // under the race detector, os.Exit waits for a second
}

// unwanted reports whether the parent has gone, or for a child that has none, its file.
func unwanted(output *os.File) bool {
	if parent := os.Getenv(parentVariable); parent != noParent {
		return strconv.Itoa(os.Getppid()) != parent
	}
	var stat syscall.Stat_t
	return syscall.Fstat(int(output.Fd()), &stat) != nil || stat.Nlink == 0
}

// watchBudget returns when this process has overspent, or its work is no longer wanted.
func watchBudget(output *os.File, moduleMb int) error {
	memory, processor := uint64(baseMemory+moduleMb*memoryPerMb), baseTime+time.Duration(moduleMb)*compileTimePerMb
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for ; !unwanted(output); time.Sleep(10 * time.Millisecond) {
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
	return errors.New("nobody waits for it")
}
