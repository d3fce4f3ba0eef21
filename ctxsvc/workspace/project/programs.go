package project

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	maxImported    = 500
	maxSourceBytes = 1 << 20
)

// hashes maps each of a file's programs to the hash of its content, which is empty unless it is in the project.
type hashes map[string][]byte

// Runs reports whether a word of the file names a program in the project.
func (f *File) Runs(word string) bool { return len(f.hashes[word]) > 0 }

func (f *File) orImports(word string) string {
	if slices.Contains(f.WithImports, word) {
		return ", or a file that it imports has"
	}
	return ""
}

// CheckPrograms is for the moment before some of a file's programs run, since an agent may have just edited one.
func (s *Service) CheckPrograms(ctx context.Context, a *agent.Agent, file *File, programs []string) error {
	if file.UsersOwn || len(programs) == 0 {
		return nil
	}
	a = topOf(a)
	here, err := world.Require(s.c, a, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return err
	}
	r := reader{here, a, s.InForce(a).Root}
	for _, word := range programs {
		if !bytes.Equal(r.hashProgram(ctx, word, slices.Contains(file.WithImports, word)), file.hashes[word]) {
			return fmt.Errorf("%s has changed since it was trusted%s", Visible(word), file.orImports(word))
		}
	}
	return nil
}

// hashProgram returns nil unless a word names a file in the project.
func (r reader) hashProgram(ctx context.Context, word string, withImports bool) []byte {
	hash, found, policy := sha256.New(), 0, r.Policies.Resolve(r.agent)
	queue, seen := []string{word}, map[string]bool{}
	for i := 0; i < len(queue) && found < maxImported; i++ {
		name := queue[i]
		if seen[name] {
			continue
		}
		seen[name] = true
		start, ok := r.hashFile(ctx, policy, hash, name)
		if !ok {
			continue
		}
		if found++; i > 0 {
			_, _ = io.WriteString(hash, name) // A hash takes any write.
		}
		if withImports {
			queue = append(queue, importsOf(name, start)...)
		}
	}
	if found == 0 {
		return nil
	}
	return hash.Sum(nil)
}

// hashFile adds a file of the project to a hash, and returns the part of it that may hold imports.
func (r reader) hashFile(
	ctx context.Context, policy sandbox.Policy, hash io.Writer, name string,
) (start string, ok bool) {
	target, err := r.Files.Resolve(ctx, r.dir, name)
	if err != nil || !sandbox.Within(target.Path, r.dir) && !sandbox.Within(target.Key, r.dir) {
		return "", false
	}
	content, _, err := r.Files.Open(ctx, policy, target)
	if err != nil {
		return "", false
	}
	defer content.Close()
	head, err := io.ReadAll(io.LimitReader(io.TeeReader(content, hash), maxSourceBytes))
	if err == nil {
		_, err = io.Copy(hash, content)
	}
	return string(head), err == nil
}
