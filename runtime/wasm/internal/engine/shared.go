package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	lockFile = "compile.lock"
	// A process that holds the lock may have been suspended.
	maxLockWait = 30 * time.Second
	lockRetry   = 10 * time.Millisecond
	background  = 10 // a niceness
)

// lock takes the turn to compile a module, which lasts until the file is closed by
// every process that has it. It returns nil if that is not to be had in time.
func lock(ctx context.Context, moduleDir string, wait time.Duration) *os.File {
	_ = os.MkdirAll(moduleDir, 0o700)
	file, err := os.OpenFile(filepath.Join(moduleDir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(lockRetry) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil || time.Now().After(deadline) {
			_ = file.Close()
			return nil
		}
	}
}

// Start has a module compiled by a process that outlives this one, unless another is at it already.
// Runs that are shorter than a compilation would otherwise never leave native code for the next.
// A failure is left for [Compiler.Load] to meet and report.
func (c *Compiler) Start(moduleDir string, read func() ([]byte, error)) {
	if !c.Isolated {
		return
	}
	turn := lock(context.Background(), moduleDir, 0)
	if turn == nil {
		return
	}
	defer turn.Close()
	if !Compiled(moduleDir) {
		_ = startDetached(moduleDir, turn, read)
	}
}

func startDetached(moduleDir string, turn *os.File, read func() ([]byte, error)) error {
	module, err := read()
	if err != nil {
		return err
	}
	// The child's files are made now, so that it does not race with someone who removes the cache.
	output, err := createArchive(moduleDir)
	if err != nil {
		return err
	}
	defer output.Close()
	input, err := os.CreateTemp(moduleDir, "") // Unlike a pipe, it does not need this process to stay.
	if err != nil {
		return err
	}
	defer input.Close()
	_ = os.Remove(input.Name())
	if _, err := input.WriteAt(module, 0); err != nil {
		return err
	}
	child := childCommand(context.Background(), output, noParent)
	child.Stdin, child.ExtraFiles = input, append(child.ExtraFiles, turn)
	if err := child.Start(); err != nil {
		return err
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, child.Process.Pid, background)
	go func() { _ = child.Wait() }()
	return nil
}
